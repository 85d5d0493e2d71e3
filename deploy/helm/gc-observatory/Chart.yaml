apiVersion: v2
name: gc-observatory
description: Observes the pauses, heap and allocation of every JVM on each node, without modifying them
type: application
version: 0.1.0
appVersion: 0.1.0
# The first release with the appArmorProfile field
kubeVersion: ">=1.30.0-0"

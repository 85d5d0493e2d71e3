{{- if .Values.podMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "gc-observatory.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "gc-observatory.labels" . | fromYaml) .Values.podMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "gc-observatory.labels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .Values.podMonitor.interval | quote }}
      # A series names the JVM's pod, not the agent's.
      honorLabels: true
      relabelings:
        # Or a JVM that is in no pod would get the agent's.
        - action: labeldrop
          regex: namespace|pod|container
{{- end }}

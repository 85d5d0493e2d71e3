# The Helm chart with its default values. `cargo xtask manifest` writes this file.
# Before you apply it, change `image` to where you have pushed yours.
---
apiVersion: v1
kind: Namespace
metadata:
  name: gc-observatory
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
# Source: gc-observatory/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "gc-observatory"
  namespace: "gc-observatory"
  labels:
    app.kubernetes.io/name: gc-observatory
    app.kubernetes.io/instance: "gc-observatory"
---
# Source: gc-observatory/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "gc-observatory:gc-observatory"
  labels:
    app.kubernetes.io/name: gc-observatory
    app.kubernetes.io/instance: "gc-observatory"
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
---
# Source: gc-observatory/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "gc-observatory:gc-observatory"
  labels:
    app.kubernetes.io/name: gc-observatory
    app.kubernetes.io/instance: "gc-observatory"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "gc-observatory:gc-observatory"
subjects:
  - kind: ServiceAccount
    name: "gc-observatory"
    namespace: "gc-observatory"

---
# Source: gc-observatory/templates/daemonset.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: "gc-observatory"
  namespace: "gc-observatory"
  labels:
    app.kubernetes.io/name: gc-observatory
    app.kubernetes.io/instance: "gc-observatory"
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: gc-observatory
      app.kubernetes.io/instance: "gc-observatory"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: gc-observatory
        app.kubernetes.io/name: gc-observatory
    spec:
      serviceAccountName: "gc-observatory"
      hostPID: true
      enableServiceLinks: false
      containers:
        - name: agent
          image: "gc-observatory:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - --all
            - --kubernetes
            - --node=$(NODE_NAME)
            - --metrics-listen=0.0.0.0:9848
            - --listen=127.0.0.1:9847
            - "--expire-after=1m"
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - name: metrics
              containerPort: 9848
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 20
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              cpu: "1"
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            appArmorProfile:
              type: Unconfined
            capabilities:
              add:
              - SYS_ADMIN
              - PERFMON
              - SYS_PTRACE
              - DAC_READ_SEARCH
              drop:
              - ALL
            privileged: false
            readOnlyRootFilesystem: true
            runAsUser: 0
            seccompProfile:
              type: RuntimeDefault
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: census
              mountPath: /var/tmp
      volumes:
        - name: census
          emptyDir: {}
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - operator: Exists

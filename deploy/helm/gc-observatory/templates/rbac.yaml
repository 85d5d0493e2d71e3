{{- if .Values.serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "gc-observatory.account" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gc-observatory.labels" . | nindent 4 }}
{{- end }}
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "gc-observatory.clusterName" . | quote }}
  labels:
    {{- include "gc-observatory.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "gc-observatory.clusterName" . | quote }}
  labels:
    {{- include "gc-observatory.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "gc-observatory.clusterName" . | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "gc-observatory.account" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}

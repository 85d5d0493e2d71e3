{{- define "gc-observatory.name" -}}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) -}}
{{- $name | trunc 63 | trimSuffix "-" | trimSuffix "." -}}
{{- end -}}

{{/* Releases in different namespaces may share a name, but not an object of the whole cluster. */}}
{{- define "gc-observatory.clusterName" -}}
{{- printf "%s:%s" .Release.Namespace (include "gc-observatory.name" .) -}}
{{- end -}}

{{- define "gc-observatory.account" -}}
{{- .Values.serviceAccount.name | default (include "gc-observatory.name" .) -}}
{{- end -}}

{{- define "gc-observatory.labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* An argument as written: the kubelet would expand $(NAME) in it. */}}
{{- define "gc-observatory.argument" -}}
{{- replace "$" "$$" . | toJson -}}
{{- end -}}

{{/* Where a listener binds. */}}
{{- define "gc-observatory.address" -}}
{{- ternary "0.0.0.0" "127.0.0.1" .expose }}:{{ int .port -}}
{{- end -}}

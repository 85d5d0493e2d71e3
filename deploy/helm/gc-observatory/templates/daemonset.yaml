{{- $token := .Values.http.tokenSecret -}}
{{- $otlp := .Values.otlp -}}
{{- $any := ternary "[::]" "0.0.0.0" .Values.ipv6 -}}
{{- $ports := list (int .Values.metrics.port) (int .Values.http.port) (ternary (int .Values.gcspy.port) 0 .Values.gcspy.enabled) -}}
{{- if ne (len (uniq $ports)) 3 -}}
{{- fail "the ports must differ: change one of metrics.port, http.port and gcspy.port" -}}
{{- end -}}
{{- if and (not $otlp.endpoint) (or $otlp.env $otlp.envSecret $otlp.tlsSecret) -}}
{{- fail "nothing is sent without otlp.endpoint: set it to a URL, or to env if the variables have that" -}}
{{- end -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "gc-observatory.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gc-observatory.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "gc-observatory.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "gc-observatory.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "gc-observatory.account" . | quote }}
      hostPID: true
      enableServiceLinks: false
      containers:
        - name: agent
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --all
            - --kubernetes
            - --node=$(NODE_NAME)
            - --metrics-listen={{ $any }}:{{ int .Values.metrics.port }}
            - --listen={{ ternary $any "127.0.0.1" .Values.http.expose }}:{{ int .Values.http.port }}
            {{- if .Values.gcspy.enabled }}
            - --gcspy={{ ternary $any "127.0.0.1" .Values.gcspy.expose }}:{{ int .Values.gcspy.port }}
            {{- end }}
            {{- if $token.name }}
            - --token-file=/etc/gc-observatory/token
            {{- end }}
            {{- if .Values.incidents.enabled }}
            - --incident-dir=/var/lib/gc-observatory
            - {{ include "gc-observatory.argument" (print "--incident-limit=" .Values.incidents.limit) }}
            {{- end }}
            {{- with $otlp.endpoint }}
            - {{ print "--otlp=" . | toJson }}
            {{- end }}
            {{- range $flag, $value := dict "expire-after" .Values.expireAfter "alloc-interval" .Values.allocInterval "cpu-interval" .Values.cpuInterval }}
            {{- with $value }}
            - {{ include "gc-observatory.argument" (printf "--%s=%s" $flag .) }}
            {{- end }}
            {{- end }}
            {{- range .Values.include }}
            - {{ include "gc-observatory.argument" (print "--include=" .) }}
            {{- end }}
            {{- range .Values.exclude }}
            - {{ include "gc-observatory.argument" (print "--exclude=" .) }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ include "gc-observatory.argument" . }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            {{- if $otlp.endpoint }}
            - name: NODE_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.hostIP
            {{- end }}
            {{- if and $otlp.tlsSecret (not (hasKey $otlp.env "OTEL_EXPORTER_OTLP_CERTIFICATE")) }}
            - name: OTEL_EXPORTER_OTLP_CERTIFICATE
              value: /etc/otlp/ca.crt
            {{- end }}
            {{- range $name, $value := $otlp.env }}
            - name: {{ $name | quote }}
              value: {{ toJson $value }}
            {{- end }}
          {{- with $otlp.envSecret }}
          envFrom:
            - secretRef:
                name: {{ quote . }}
          {{- end }}
          ports:
            - name: metrics
              containerPort: {{ int .Values.metrics.port }}
            {{- if .Values.http.expose }}
            - name: http
              containerPort: {{ int .Values.http.port }}
            {{- end }}
            {{- if and .Values.gcspy.enabled .Values.gcspy.expose }}
            - name: gcspy
              containerPort: {{ int .Values.gcspy.port }}
            {{- end }}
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
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            {{- if $token.name }}
            - name: token
              mountPath: /etc/gc-observatory
              readOnly: true
            {{- end }}
            {{- if $otlp.tlsSecret }}
            - name: otlp
              mountPath: /etc/otlp
              readOnly: true
            {{- end }}
            - name: census
              mountPath: /var/tmp
            {{- if .Values.incidents.enabled }}
            - name: incidents
              mountPath: /var/lib/gc-observatory
            {{- end }}
      volumes:
        {{- if $token.name }}
        - name: token
          secret:
            secretName: {{ $token.name | quote }}
            defaultMode: 256
            items:
              - key: {{ $token.key | quote }}
                path: token
        {{- end }}
        {{- with $otlp.tlsSecret }}
        - name: otlp
          secret:
            secretName: {{ quote . }}
            defaultMode: 256
        {{- end }}
        - name: census
          emptyDir: {}
        {{- if .Values.incidents.enabled }}
        - name: incidents
          hostPath:
            path: {{ .Values.incidents.hostPath | quote }}
            type: DirectoryOrCreate
        {{- end }}
      {{- with pick .Values "nodeSelector" "tolerations" "affinity" "priorityClassName" "imagePullSecrets" }}
      {{- range $field, $value := . }}
      {{- with $value }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- end }}

apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData:
  auth: {{ .Values.auth | toJson | quote }}

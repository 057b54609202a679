{{- if and (include "sfrelay.onVolume" .) (not .Values.persistence.existingClaim) }}
# One claim, not a claim template: a second pod from `kubectl scale` finds the journal locked, where a
# volume of its own would make it a second subscriber. It can also grow by an upgrade.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "sfrelay.metadata" (list . "-journal") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  accessModes: [{{ .Values.persistence.accessMode }}]
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ . | quote }}
  {{- end }}
  resources:
    requests:
      storage: {{ .Values.persistence.size }}
{{- end }}

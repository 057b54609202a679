{{/* The relay's configuration: the user's, with the chart's paths, addresses and defaults. */}}
{{- define "sfrelay.config" -}}
{{- $config := deepCopy .Values.config }}
{{- $journal := $config.journal | default dict }}
{{- $admin := $config.admin | default dict }}
{{- $telemetry := merge ($config.telemetry | default dict) (dict "log_format" "json") }}
{{- $anywhere := ternary "[::]" "0.0.0.0" .Values.ipv6 }}

{{- $_ := set $telemetry "listen" (printf "%s:9464" $anywhere) }}
{{- $_ = set $admin "listen" (printf "%s:8080" (empty (include "sfrelay.hasToken" .) | ternary "127.0.0.1" $anywhere)) }}
{{- if $journal.postgres }}
  {{- $_ = unset $journal "path" }}
  {{- $_ = set $admin "advertise" (dict "env" "ADVERTISED_URL") }}
{{- else }}
  {{- $_ = set $journal "path" "/var/lib/sfrelay/journal" }}
  {{- $_ = merge $journal (dict "max_size" (include "sfrelay.maxSize" .)) }}
{{- end }}
{{- $_ = set (set (set $config "journal" $journal) "admin" $admin) "telemetry" $telemetry }}

{{- if .Values.demo }}
  {{- $demo := .Files.Get "files/demo.yaml" | fromYaml }}
  {{- $_ = set $config "orgs" $demo.orgs }}
  {{- $_ = set $config "destinations" ($config.destinations | default $demo.destinations) }}
{{- end }}
{{- toYaml $config }}
{{- end }}

{{/* 60% of the volume. Compaction needs the rest. */}}
{{- define "sfrelay.maxSize" -}}
{{- $size := ternary "1Gi" .Values.persistence.size .Values.demo }}
{{- $megabytes := dict "M" 1 "Mi" 1 "G" 1000 "Gi" 1024 "T" 1000000 "Ti" 1048576 }}
{{- $total := mul (regexFind "^[0-9]+" $size) (get $megabytes (regexFind "[MGT]i?$" $size)) }}
{{- div (mul $total 6) 10 }}{{ hasSuffix "i" $size | ternary "MiB" "MB" }}
{{- end }}

{{/* A configuration that spells out a secret is kept in a Secret. Any other is a ConfigMap, whose changes can be reviewed. */}}
{{- define "sfrelay.configKind" -}}
{{- $spelled := `(?i)(secret|token|password|key\.pem|private_key|api[-_]?key|authorization|sfdx_url|postgres|user_info): \S|whsec_|PRIVATE KEY-----|://[^/\s]+@` }}
{{- $secret := regexMatch $spelled (toYaml .Values.config) }}
{{- range (.Values.config.admin).tokens }}{{ $secret = or $secret (not (kindIs "map" .)) }}{{ end }}
{{- ternary "Secret" "ConfigMap" $secret }}
{{- end }}

{{/* Refuses values that cannot work, or that would make two subscribers. */}}
{{- define "sfrelay.validate" -}}
{{- $postgres := include "sfrelay.onPostgres" . }}
{{- $replicas := int .Values.replicaCount }}
{{- if and (gt $replicas 1) (not $postgres) }}
  {{- fail "replicaCount above 1 needs config.journal.postgres. Without it each replica would subscribe for itself, and Salesforce would count every event again." }}
{{- end }}
{{- if and .Values.demo (or .Values.config.orgs $postgres) }}
  {{- fail "demo runs its own org and journal. Remove config.orgs and config.journal.postgres, or turn demo off." }}
{{- end }}
{{- if not (or .Values.demo .Values.config.orgs) }}
  {{- fail "Set config.orgs, or try the relay without an org: --set demo=true" }}
{{- end }}
{{- if and .Values.journalJob (gt $replicas 0) }}
  {{- fail "journalJob needs replicaCount: 0, so that no relay runs meanwhile." }}
{{- end }}
{{- if and (eq .Values.journalJob "move") (not $postgres) }}
  {{- fail "journalJob: move needs config.journal.postgres." }}
{{- end }}
{{- if and (contains "/run/secrets/sfrelay/" (toYaml .Values.config)) (not (or .Values.existingSecret .Values.extraVolumeMounts)) }}
  {{- fail "config names a file in /run/secrets/sfrelay. Set existingSecret to the Secret that holds it." }}
{{- end }}
{{- $other := empty $postgres | ternary "Deployment" "StatefulSet" }}
{{- $running := lookup "apps/v1" $other .Release.Namespace (include "sfrelay.fullname" .) }}
{{- if and $running (gt $replicas 0) (gt (int $running.spec.replicas) 0) }}
  {{- fail "This changes the journal's engine while a relay runs on the old one, which would make two subscribers. Upgrade with replicaCount: 0 first, and move the journal as docs/kubernetes.md describes." }}
{{- end }}
{{- end }}

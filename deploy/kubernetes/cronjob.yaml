apiVersion: batch/v1
kind: CronJob
metadata:
  name: dcolbm-update
spec:
  schedule: "0 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      activeDeadlineSeconds: 82800  # 23 hours, so that one that hangs blocks no later one
      template:
        metadata:
          labels: {app.kubernetes.io/name: dcolbm, app.kubernetes.io/component: update}
        spec:
          restartPolicy: OnFailure
          securityContext: {runAsNonRoot: true, runAsUser: 10001}
          initContainers:
            - name: own-data  # A shared volume ignores fsGroup.
              image: registry.invalid/dcolbm
              args: [sh, -c, "chown 10001 /data || echo 'The volume must be writable by user 10001.'"]
              securityContext:
                runAsUser: 0
                runAsNonRoot: false
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL], add: [CHOWN]}
              volumeMounts:
                - {name: data, mountPath: /data}
          containers:
            - name: update
              image: registry.invalid/dcolbm
              args: [dcolbm, update, /etc/dcolbm/project.toml]
              securityContext: {allowPrivilegeEscalation: false}
              volumeMounts:
                - {name: data, mountPath: /data}
                - {name: config, mountPath: /etc/dcolbm}
                - {name: tls, mountPath: /tls}
          volumes:
            - name: data
              persistentVolumeClaim: {claimName: dcolbm}
            - name: config
              configMap: {name: dcolbm}
            - name: tls
              secret: {secretName: dcolbm-tls}

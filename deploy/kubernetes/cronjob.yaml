apiVersion: batch/v1
kind: CronJob
metadata:
  name: dcolbm-update
spec:
  schedule: "0 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        metadata:
          labels: {app.kubernetes.io/name: dcolbm, app.kubernetes.io/component: update}
        spec:
          restartPolicy: OnFailure
          securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001}
          containers:
            - name: update
              image: dcolbm
              args: [dcolbm, update, /etc/dcolbm/project.toml]
              securityContext: {allowPrivilegeEscalation: false}
              volumeMounts:
                - {name: data, mountPath: /data}
                - {name: config, mountPath: /etc/dcolbm}
          volumes:
            - name: data
              persistentVolumeClaim: {claimName: dcolbm}
            - name: config
              configMap: {name: dcolbm}

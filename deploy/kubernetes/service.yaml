apiVersion: v1
kind: ConfigMap
metadata:
  name: dcolbm
data:
  project.toml: |
    store = "/data/store"
    inbox = "/data/inbox"
    results = "/data/results"

    [cluster]
    kind = "scheduler"
    address = "tls://dcolbm-scheduler:8786"
    tls_ca = "/tls/tls.crt"
    tls_cert = "/tls/tls.crt"
    tls_key = "/tls/tls.key"

    [serve]
    host = "0.0.0.0"
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: dcolbm
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 100Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dcolbm
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: dcolbm, app.kubernetes.io/component: server}
  template:
    metadata:
      labels: {app.kubernetes.io/name: dcolbm, app.kubernetes.io/component: server}
    spec:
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
        - name: server
          image: registry.invalid/dcolbm
          args: [dcolbm, serve, /etc/dcolbm/project.toml]
          env:
            - name: DCOLBM_TOKEN
              valueFrom:
                secretKeyRef: {name: dcolbm, key: token}
          ports:
            - {name: http, containerPort: 8000}
          livenessProbe:
            httpGet: {path: /health, port: http}
            initialDelaySeconds: 60
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /health, port: http}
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
---
apiVersion: v1
kind: Service
metadata:
  name: dcolbm
spec:
  selector: {app.kubernetes.io/name: dcolbm, app.kubernetes.io/component: server}
  ports:
    - {name: http, port: 8000, targetPort: http}

# First: kubectl create secret generic dcolbm --from-literal=token="$(openssl rand -hex 24)"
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
    address = "tcp://dcolbm-scheduler:8786"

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
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001}
      containers:
        - name: server
          image: dcolbm
          args: [dcolbm, serve, /etc/dcolbm/project.toml]
          env:
            - name: DCOLBM_TOKEN
              valueFrom:
                secretKeyRef: {name: dcolbm, key: token}
          ports:
            - {name: http, containerPort: 8000}
          readinessProbe:
            httpGet: {path: /health, port: http}
          securityContext: {allowPrivilegeEscalation: false}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /etc/dcolbm}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: dcolbm}
        - name: config
          configMap: {name: dcolbm}
---
apiVersion: v1
kind: Service
metadata:
  name: dcolbm
spec:
  selector: {app.kubernetes.io/name: dcolbm, app.kubernetes.io/component: server}
  ports:
    - {name: http, port: 8000, targetPort: http}

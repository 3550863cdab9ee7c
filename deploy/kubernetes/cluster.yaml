# For the Dask operator. Workers read the store from the volume that service.yaml claims.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: dcolbm
spec:
  worker:
    replicas: 4
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001}
      containers:
        - name: worker
          image: dcolbm
          args: [dask, worker, --name, $(DASK_WORKER_NAME), --nthreads, "1", --memory-limit, 4GB, --no-dashboard]
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext: {allowPrivilegeEscalation: false}
          volumeMounts:
            - {name: data, mountPath: /data, readOnly: true}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: dcolbm}
  scheduler:
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 10001}
      containers:
        - name: scheduler
          image: dcolbm
          args: [dask, scheduler, --dashboard-address, "127.0.0.1:8787"]
          env:
            - {name: DASK_DISTRIBUTED__ADMIN__LOW_LEVEL_LOG_LENGTH, value: "0"}
          ports:
            - {name: tcp-comm, containerPort: 8786, protocol: TCP}
          securityContext: {allowPrivilegeEscalation: false}
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: dcolbm
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, protocol: TCP, port: 8786, targetPort: tcp-comm}
---
# A scheduler runs whatever it is sent. Only its workers and dcolbm's own pods may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: dcolbm-dask
spec:
  podSelector:
    matchLabels: {dask.org/cluster-name: dcolbm}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {dask.org/cluster-name: dcolbm}
        - podSelector:
            matchLabels: {app.kubernetes.io/name: dcolbm}

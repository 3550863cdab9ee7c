# For the Dask operator. Workers read the store from the volume that service.yaml claims.
# A scheduler runs whatever it is sent, so it takes only holders of the secret dcolbm-tls.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: dcolbm
spec:
  worker:
    replicas: 4
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 10001}
      containers:
        - name: worker
          image: registry.invalid/dcolbm
          args: [dask, worker, --name, $(DASK_WORKER_NAME), --nthreads, "1", --memory-limit, 4GB, --no-dashboard,
                 --tls-ca-file, /tls/tls.crt, --tls-cert, /tls/tls.crt, --tls-key, /tls/tls.key]
          env:
            - {name: DASK_SCHEDULER_ADDRESS, value: "tls://dcolbm-scheduler:8786"}
            - {name: DASK_DISTRIBUTED__WORKER__HTTP__ROUTES, value: "[]"}
            - {name: DASK_DISTRIBUTED__NANNY__PRE_SPAWN_ENVIRON__MALLOC_TRIM_THRESHOLD_, value: "67108864"}
            - {name: DASK_DISTRIBUTED__NANNY__PRE_SPAWN_ENVIRON__MALLOC_MMAP_THRESHOLD_, value: "33554432"}
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext: {allowPrivilegeEscalation: false}
          volumeMounts:
            - {name: data, mountPath: /data, readOnly: true}
            - {name: tls, mountPath: /tls}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: dcolbm}
        - name: tls
          secret: {secretName: dcolbm-tls}
  scheduler:
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 10001}
      containers:
        - name: scheduler
          image: registry.invalid/dcolbm
          args: [dask, scheduler, --protocol, tls, --no-dashboard,
                 --tls-ca-file, /tls/tls.crt, --tls-cert, /tls/tls.crt, --tls-key, /tls/tls.key]
          env:
            - {name: DASK_DISTRIBUTED__ADMIN__LOW_LEVEL_LOG_LENGTH, value: "0"}
            # The operator needs this port to answer. As it offers no way to retire workers, which
            # anyone could use, the operator removes the newest, and others take over their tasks.
            - {name: DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES, value: "['distributed.http.health']"}
          ports:
            - {name: tcp-comm, containerPort: 8786, protocol: TCP}
            - {name: http-dashboard, containerPort: 8787, protocol: TCP}
          readinessProbe:
            httpGet: {path: /health, port: http-dashboard}
          securityContext: {allowPrivilegeEscalation: false}
          volumeMounts:
            - {name: tls, mountPath: /tls}
      volumes:
        - name: tls
          secret: {secretName: dcolbm-tls}
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: dcolbm
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, protocol: TCP, port: 8786, targetPort: tcp-comm}
        - {name: http-dashboard, protocol: TCP, port: 8787, targetPort: http-dashboard}

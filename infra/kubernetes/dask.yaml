apiVersion: apps/v1
kind: Deployment
metadata:
  name: dask-scheduler
spec:
  selector:
    matchLabels: {app: dask-scheduler}
  template:
    metadata:
      labels: {app: dask-scheduler}
    spec:
      enableServiceLinks: false  # Dask would read DASK_SCHEDULER_PORT as a setting
      containers:
        - name: scheduler
          image: plat
          command: [dask, scheduler]
          args: [--protocol=tls, --port=8786, --no-dashboard, "--dashboard-address=127.0.0.1:0"]
          envFrom: [{configMapRef: {name: plat-environment}}]
          volumeMounts:
            - {name: config, mountPath: /etc/plat/config}
            - {name: tls, mountPath: /run/secrets/dask.pem, subPath: dask.pem}
          resources:
            requests: {cpu: 500m, memory: 2Gi}
      volumes:
        - {name: config, configMap: {name: plat}}
        - {name: tls, secret: {secretName: dask}}
---
apiVersion: v1
kind: Service
metadata:
  name: dask-scheduler
spec:
  selector: {app: dask-scheduler}
  ports: [{port: 8786}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dask-worker
spec:
  replicas: 2
  selector:
    matchLabels: {app: dask-worker}
  template:
    metadata:
      labels: {app: dask-worker}
    spec:
      enableServiceLinks: false
      containers:
        - name: worker
          image: plat
          command: [dask, worker, "tls://dask-scheduler:8786"]
          args: [--nthreads=4, --no-dashboard, "--dashboard-address=127.0.0.1:0"]
          envFrom:
            - configMapRef: {name: plat-environment}
            - secretRef: {name: s3}
          volumeMounts:
            - {name: config, mountPath: /etc/plat/config}
            - {name: tls, mountPath: /run/secrets/dask.pem, subPath: dask.pem}
          resources:
            limits: {cpu: "4", memory: 16Gi}
      volumes:
        - {name: config, configMap: {name: plat}}
        - {name: tls, secret: {secretName: dask}}

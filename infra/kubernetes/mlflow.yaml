apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: postgres
spec:
  serviceName: postgres
  selector:
    matchLabels: {app: postgres}
  template:
    metadata:
      labels: {app: postgres}
    spec:
      containers:
        - name: postgres
          image: postgres:15
          envFrom: [{secretRef: {name: postgres}}]
          env:
            - {name: POSTGRES_USER, value: mlflow}
            - {name: POSTGRES_DB, value: mlflow}
            - {name: PGDATA, value: /data/postgres}
          volumeMounts: [{name: data, mountPath: /data}]
          readinessProbe:
            exec: {command: [pg_isready, --host, 127.0.0.1, --username, mlflow]}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 20Gi}}
---
apiVersion: v1
kind: Service
metadata:
  name: postgres
spec:
  selector: {app: postgres}
  ports: [{port: 5432}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: mlflow
spec:
  serviceName: mlflow
  selector:
    matchLabels: {app: mlflow}
  template:
    metadata:
      labels: {app: mlflow}
    spec:
      securityContext: {fsGroup: 1000}
      enableServiceLinks: false  # they would set MLFLOW_PORT to a URL
      containers:
        - name: mlflow
          image: plat
          command: [mlflow, server]
          args:
            - --app-name=basic-auth
            - --host=0.0.0.0
            - --port=5000
            - --backend-store-uri=postgresql+psycopg2:///mlflow
            - --allowed-hosts=mlflow:5000,localhost:5000,127.0.0.1:5000
          envFrom: [{secretRef: {name: mlflow}}]
          env:
            - {name: PGHOST, value: postgres}
            - {name: PGUSER, value: mlflow}
            - {name: MLFLOW_AUTH_CONFIG_PATH, value: /etc/plat/mlflow-auth.ini}
            - {name: MLFLOW_SERVER_ENABLE_JOB_EXECUTION, value: "false"}
          readinessProbe:
            httpGet: {path: /health, port: 5000}
          resources:
            requests: {cpu: 500m, memory: 2Gi}
          volumeMounts: [{name: artifacts, mountPath: /workspace}]
  volumeClaimTemplates:
    - metadata: {name: artifacts}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 5Gi}}
---
apiVersion: v1
kind: Service
metadata:
  name: mlflow
spec:
  selector: {app: mlflow}
  ports: [{port: 5000}]

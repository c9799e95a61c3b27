apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: workspace
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 5Gi}}
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: plat
spec:
  rayVersion: 2.61.0
  enableInTreeAutoscaling: true
  autoscalerOptions:
    envFrom: [{secretRef: {name: plat}}]
  # Commands run on the head, which alone has the workspace: settings, policy and locks.
  headGroupSpec:
    rayStartParams: {num-cpus: "0", dashboard-host: 0.0.0.0}
    template:
      spec:
        enableServiceLinks: false
        securityContext: {fsGroup: 1000}
        containers:
          - name: ray
            image: plat
            envFrom:
              - configMapRef: {name: plat-environment}
              - secretRef: {name: s3}
              - secretRef: {name: plat}
            volumeMounts:
              - {name: workspace, mountPath: /workspace}
              - {name: config, mountPath: /workspace/plat.toml, subPath: plat.toml}
              - {name: config, mountPath: /etc/plat/config}
              - {name: tls, mountPath: /run/secrets/dask.pem, subPath: dask.pem}
            resources:
              limits: {cpu: "4", memory: 16Gi}
        volumes:
          - {name: workspace, persistentVolumeClaim: {claimName: workspace}}
          - {name: config, configMap: {name: plat}}
          - {name: tls, secret: {secretName: dask}}
  workerGroupSpecs:
    - groupName: cpu
      replicas: 1
      minReplicas: 1
      maxReplicas: 16
      rayStartParams: {}
      template:
        spec:
          enableServiceLinks: false
          containers:
            - name: ray
              image: plat
              envFrom:
                - configMapRef: {name: plat-environment}
                - secretRef: {name: s3}
                - secretRef: {name: plat}
              resources:
                limits: {cpu: "8", memory: 32Gi}
    - groupName: gpu
      replicas: 1
      minReplicas: 1
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          enableServiceLinks: false
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: ray
              image: plat
              envFrom:
                - configMapRef: {name: plat-environment}
                - secretRef: {name: s3}
                - secretRef: {name: plat}
              resources:
                limits: {cpu: "8", memory: 32Gi, nvidia.com/gpu: 1}

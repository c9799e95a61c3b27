apiVersion: batch/v1
kind: CronJob
metadata:
  name: retrain
spec:
  schedule: 0 12 * * 0
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2  # a rerun resumes
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: submit
              image: plat
              command: [ray, job, submit, "--address=http://plat-head-svc:8265", --]
              args: [plat, run, /etc/plat/jobs/weekly-retrain.toml]
              envFrom: [{secretRef: {name: plat}}]
              resources:
                requests: {cpu: 100m, memory: 512Mi}

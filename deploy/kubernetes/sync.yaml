# Delivers what a job left in its spool while the server was down. Run it after the job has ended.
apiVersion: batch/v1
kind: Job
metadata:
  name: rlmonitor-sync
spec:
  ttlSecondsAfterFinished: 600
  template:
    spec:
      restartPolicy: OnFailure
      enableServiceLinks: false
      containers:
        - name: sync
          image: registry.example.com/verl-with-rlmonitor:0.1.0  # the job's, whose user owns the spool
          command: [rlmonitor, sync, /var/lib/rlmonitor/spool]
          env:
            - {name: RLMONITOR_URL, value: "http://rlmonitor:8642"}
            - name: RLMONITOR_TOKEN
              valueFrom:
                secretKeyRef: {name: rlmonitor, key: token}
          volumeMounts:
            - {name: spool, mountPath: /var/lib/rlmonitor}
      volumes:
        - name: spool
          persistentVolumeClaim: {claimName: rlmonitor-spool}

# A KubeRay job that reports to the server in rlmonitor.yaml. Put in your own image, command and resources.
# Only the head pod talks to the server. Its spool is on a volume, so what the server has not yet taken
# outlives the pod: sync.yaml delivers it.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: rlmonitor-spool
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: verl-example
spec:
  entrypoint: >-
    python -m verl.trainer.main_ppo --config-dir /workspace --config-name my_experiment
    'trainer.logger=["console","rlmonitor"]'
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    headGroupSpec:
      rayStartParams: {}
      template:
        spec:
          enableServiceLinks: false
          securityContext:
            fsGroup: 100  # the group of the user in Ray's images
          containers:
            - name: ray-head
              image: &image registry.example.com/verl-with-rlmonitor:0.1.0
              env: &environment
                - {name: RLMONITOR_URL, value: "http://rlmonitor:8642"}
                - {name: RLMONITOR_HOME, value: /var/lib/rlmonitor}
                # Never in runtimeEnvYAML: verl prints Ray's runtime environment.
                - name: RLMONITOR_TOKEN
                  valueFrom:
                    secretKeyRef: {name: rlmonitor, key: token}
              resources:
                limits: {cpu: "8", memory: 32Gi}
              volumeMounts:
                - &mount {name: spool, mountPath: /var/lib/rlmonitor}
          volumes:
            - name: spool
              persistentVolumeClaim: {claimName: rlmonitor-spool}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template:
          spec:
            enableServiceLinks: false
            containers:
              - name: ray-worker
                image: *image
                env: *environment  # the process that starts the run can be placed on any node
                resources:
                  limits: {cpu: "64", memory: 512Gi, nvidia.com/gpu: 8}
                volumeMounts:
                  - *mount
            volumes:
              - name: spool  # used only while the head can't be reached
                emptyDir: {}

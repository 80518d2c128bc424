# The server, with Prometheus, Alertmanager and Grafana in the same container. See docs/deployment.md.
# It needs a Secret named rlmonitor, with the key `token`.
apiVersion: v1
kind: ConfigMap
metadata:
  name: rlmonitor
data:
  config.yaml: |
    host: 0.0.0.0
    public_url: http://127.0.0.1:8642  # where links lead: kubectl port-forward, or your Ingress
    stack:
      prometheus:
        retention: 30d
        retention_size: 40GB
---
apiVersion: v1
kind: Service
metadata:
  name: rlmonitor
spec:
  selector:
    app.kubernetes.io/name: rlmonitor
  ports:
    - {name: http, port: 8642, targetPort: http}
    - {name: grafana, port: 3000, targetPort: grafana}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: rlmonitor
spec:
  serviceName: rlmonitor
  replicas: 1  # one server owns a home
  selector:
    matchLabels:
      app.kubernetes.io/name: rlmonitor
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rlmonitor
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        fsGroup: 65534
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: rlmonitor
          image: registry.example.com/rlmonitor:0.1.0  # yours, built from deploy/Dockerfile
          args: [up]
          env:
            - name: RLMONITOR_TOKEN
              valueFrom:
                secretKeyRef: {name: rlmonitor, key: token}
          ports:
            - {name: http, containerPort: 8642}
            - {name: grafana, containerPort: 3000}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 12
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /data/config.yaml, subPath: config.yaml, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: rlmonitor}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 100Gi}

# Stateless replicas that serve the models on the volume claim "tern-models".
# Set the image to where you pushed the one that Containerfile builds.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tern
spec:
  replicas: 2
  selector:
    matchLabels: {app: tern}
  template:
    metadata:
      labels: {app: tern}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8501"
    spec:
      # More than the grace period and the 20 s that accepted requests get.
      terminationGracePeriodSeconds: 40
      containers:
        - name: tern
          image: tern:0.2.0
          # Network file systems send no change events, hence the polling.
          args: [/var/lib/tern/models, --shutdown-grace-ms=5000, --poll-ms=10000, --log-format=json]
          ports:
            - {name: http, containerPort: 8501}
            - {name: grpc, containerPort: 8500}
          readinessProbe:
            httpGet: {path: /v2/health/ready, port: http}
            periodSeconds: 2
            failureThreshold: 1
          livenessProbe:
            httpGet: {path: /v2/health/live, port: http}
          resources:
            requests: {cpu: "1", memory: 256Mi}
            limits: {cpu: "2", memory: 1Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: models, mountPath: /var/lib/tern/models, readOnly: true}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: tern-models, readOnly: true}
---
apiVersion: v1
kind: Service
metadata:
  name: tern
spec:
  selector: {app: tern}
  ports:
    - {name: http, port: 8501, targetPort: http}
    - {name: grpc, port: 8500, targetPort: grpc, appProtocol: kubernetes.io/h2c}

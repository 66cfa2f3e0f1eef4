# Lets an InferenceService with the model format tflite or onnx run on Tern.
# Set the image to where you pushed the one that Containerfile builds.
apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: tern
spec:
  annotations:
    prometheus.kserve.io/port: "8080"
    prometheus.kserve.io/path: /metrics
  supportedModelFormats:
    - name: tflite
      autoSelect: true
    - name: onnx
      autoSelect: true
      priority: 2
  protocolVersions: [v1, v2, grpc-v2]
  containers:
    - name: kserve-container
      image: tern:0.2.0
      # The storage holds one model, which is served under the InferenceService's name.
      args:
        - --model_name={{.Name}}
        - --model_base_path=/mnt/models
        - --http-port=8080
        - --grpc-port=9000
        - --shutdown-grace-ms=5000
      readinessProbe:
        httpGet: {path: /v2/health/ready, port: 8080}
      resources:
        requests: {cpu: "1", memory: 256Mi}
        limits: {cpu: "2", memory: 1Gi}

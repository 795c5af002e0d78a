# The image of the Dockerfile beside this as a KServe runtime, and a model that uses it.
apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: forerun
spec:
  protocolVersions: [v2]
  supportedModelFormats:
    - {name: onnx, version: "1"}
    - {name: tensorflow, version: "2"}
  containers:
    - name: kserve-container
      image: forerun
      # KServe puts the model into this folder, which must hold only one.
      args: ["{{.Name}}=/mnt/models"]
      ports:
        - {containerPort: 8080, protocol: TCP}
---
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: classifier
spec:
  predictor:
    model:
      runtime: forerun
      protocolVersion: v2
      modelFormat: {name: onnx}
      storageUri: pvc://models/classifier

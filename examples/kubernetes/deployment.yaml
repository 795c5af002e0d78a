# The image of the Dockerfile beside this, as a plain Deployment with a Service.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: digits
spec:
  replicas: 2
  selector:
    matchLabels: {app: digits}
  template:
    metadata:
      labels: {app: digits}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      # Above the sleep and --timeout, so that every request under way gets its answer.
      terminationGracePeriodSeconds: 75
      containers:
        - name: forerun
          image: forerun
          imagePullPolicy: IfNotPresent
          args: [/models/digits.h5, --memory-limit, 256M, --max-request, 8M]
          ports:
            - {name: http, containerPort: 8080}
          # Forerun sizes its thread pool by this limit.
          resources:
            limits: {cpu: "2", memory: 1Gi}
          # It listens only once its models are loaded.
          startupProbe:
            httpGet: {path: /v2/health/live, port: http}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /v2/health/live, port: http}
          readinessProbe:
            httpGet: {path: /v2/health/ready, port: http}
          # The Service needs a moment to stop sending new connections.
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
---
apiVersion: v1
kind: Service
metadata:
  name: digits
spec:
  selector: {app: digits}
  ports:
    - {name: http, port: 80, targetPort: http}

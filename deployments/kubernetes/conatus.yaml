# One node, with its state on a volume. Build and push the image, name it below, and then:
#   kubectl create secret generic conatus --from-literal=token=$(openssl rand -hex 24)
#   kubectl apply -f conatus.yaml
apiVersion: v1
kind: Service
metadata:
  name: conatus
  labels: { app.kubernetes.io/name: conatus }
spec:
  clusterIP: None
  # A node that cannot write is not ready, and that is when its metrics matter most.
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: conatus }
  ports: [{ name: http, port: 9470 }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: conatus
spec:
  serviceName: conatus
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/name: conatus }
  template:
    metadata:
      labels: { app.kubernetes.io/name: conatus }
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: conatus
          image: conatus:0.1.0
          args: [/etc/conatus/battery.toml]
          env:
            - name: CONATUS_TOKEN
              valueFrom:
                secretKeyRef: { name: conatus, key: token }
          ports: [{ name: http, containerPort: 9470 }]
          # A large store is checked before the port answers.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: http }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts: [{ name: state, mountPath: /data }]
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 1Gi }

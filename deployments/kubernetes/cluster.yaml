# Three nodes on three NATS servers, in place of conatus.yaml. Name the image below, and then:
#   kubectl create secret generic conatus --from-literal=token=$(openssl rand -hex 24)
#   kubectl apply -f cluster.yaml
# NATS has no password here: only the network policy keeps other pods from it.
apiVersion: v1
kind: Service
metadata:
  name: nats
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: nats }
  ports: [{ name: client, port: 4222 }, { name: routes, port: 6222 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: nats
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: nats }
  ingress:
    - from:
        - podSelector:
            matchExpressions: [{ key: app.kubernetes.io/name, operator: In, values: [conatus, nats] }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: nats
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: nats }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: nats
spec:
  serviceName: nats
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app.kubernetes.io/name: nats }
  template:
    metadata:
      labels: { app.kubernetes.io/name: nats }
    spec:
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532 }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: nats }
      containers:
        - name: nats
          image: nats:2.11
          args:
            - --server_name=$(POD)
            - --jetstream
            - --store_dir=/data
            - --http_port=8222
            - --cluster_name=conatus
            - --cluster=nats://0.0.0.0:6222
            - --routes=nats://nats-0.nats:6222,nats://nats-1.nats:6222,nats://nats-2.nats:6222
          env:
            - name: POD
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
          readinessProbe:
            httpGet: { path: /healthz, port: 8222 }
          volumeMounts: [{ name: state, mountPath: /data }]
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 2Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: conatus
  labels: { app.kubernetes.io/name: conatus }
spec:
  selector: { app.kubernetes.io/name: conatus }
  ports: [{ name: http, port: 9470 }]
---
# Nodes keep nothing on disk, and any of them answers for any agent.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: conatus
spec:
  replicas: 3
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
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: conatus }
      containers:
        - name: conatus
          image: conatus:0.1.0
          command: [conatus, run, /etc/conatus/battery.toml]
          args:
            - --listen=0.0.0.0:9470
            - --log-format=json
            - --nats=nats-0.nats,nats-1.nats,nats-2.nats
            - --node=$(POD)
          env:
            - name: POD
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            - name: CONATUS_TOKEN
              valueFrom:
                secretKeyRef: { name: conatus, key: token }
          ports: [{ name: http, containerPort: 9470 }]
          # The port answers once JetStream does.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /healthz, port: http }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
          resources:
            requests: { cpu: 250m, memory: 128Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }

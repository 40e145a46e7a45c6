# s3mover beside an application, which reaches it with --server unix:///run/s3mover/api.sock.
# Only the probes and metrics are on the network. Give the service account access to the bucket.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: etl
spec:
  serviceName: etl
  selector:
    matchLabels: {app: etl}
  template:
    metadata:
      labels: {app: etl}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      serviceAccountName: etl
      # Longer than --drain-timeout plus the partitions under way.
      terminationGracePeriodSeconds: 60
      # The socket's group, which both containers then have.
      securityContext: {fsGroup: 65532}
      containers:
        - name: app
          image: your-application
          volumeMounts:
            - {name: socket, mountPath: /run/s3mover}
      initContainers:
        - name: s3mover
          image: s3mover
          # A sidecar: it starts before the application and stops after it.
          restartPolicy: Always
          args:
            - serve
            - --listen=unix:///run/s3mover/api.sock
            - --socket-mode=0660
            - --state-dir=/state
            - --metrics-listen=:9464
            - --allow=s3://lake/staging
            - --allow=s3://lake/warehouse
          ports:
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: socket, mountPath: /run/s3mover}
            - {name: state, mountPath: /state}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: socket, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}

# Three nodes with every service, for Kubernetes 1.28 or later. Put in your image, then:  kubectl apply -f moldau.yaml
apiVersion: v1
kind: Service
metadata:
  name: moldau-nodes
spec:
  # A name for each pod. It must resolve before the pod is ready, since a pod needs its peers to become so.
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: moldau}
  ports:
    - {name: kafka, port: 9092}
    - {name: quorum, port: 9093}
    - {name: admin, port: 9644}
---
apiVersion: v1
kind: Service
metadata:
  name: moldau
spec:
  selector: {app.kubernetes.io/name: moldau}
  # A console's session and a REST consumer live on one node.
  sessionAffinity: ClientIP
  ports:
    - {name: kafka, port: 9092}
    - {name: registry, port: 8081}
    - {name: rest, port: 8082}
    - {name: connect, port: 8083}
    - {name: sql, port: 8088}
    - {name: console, port: 9021}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: moldau
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: moldau}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: moldau
spec:
  serviceName: moldau-nodes
  replicas: 3
  # No pod is ready until all three have founded the cluster. Updates still take one at a time.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: moldau}
  template:
    metadata:
      labels: {app.kubernetes.io/name: moldau}
    spec:
      # They would add variables that begin with MOLDAU_.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext: {runAsNonRoot: true, fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch}
      affinity:
        podAntiAffinity:
          # Records survive the loss of any one machine only if no two nodes share it.
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: moldau}
      containers:
        - name: moldau
          image: registry.example/moldau:0.1.0
          command: [moldau, serve]
          args:
            - --host=0.0.0.0
            - --data-dir=/var/lib/moldau
            - --services=broker,registry,rest,connect,sql,console
            - --set=node.id=$(INDEX)
            - --set=controller.quorum.voters=0@moldau-0.$(NODES):9093,1@moldau-1.$(NODES):9093,2@moldau-2.$(NODES):9093
            - --set=advertised.listeners=PLAINTEXT://moldau-$(INDEX).$(NODES):9092
            - --set=sql.advertised.url=http://moldau-$(INDEX).$(NODES):8088
          env:
            - name: INDEX
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - {name: NODES, value: moldau-nodes.$(NAMESPACE).svc}
          ports:
            - {name: admin, containerPort: 9644}
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
          resources:
            requests: {cpu: "1", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/moldau}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 100Gi}

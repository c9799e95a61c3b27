# Nothing here is published. Only this namespace, and the KubeRay operator, may connect.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: inside-only
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/name: kuberay-operator}

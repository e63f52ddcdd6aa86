# A study as a KubeRay job. The cluster is made for it, and removed when it ends.
# Build the image from examples/Dockerfile, and give the service account access to the bucket.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: brainsweep
spec:
  entrypoint: brainsweep run /study/study.yaml --address auto --output s3://your-bucket/results
  shutdownAfterJobFinishes: true
  backoffLimit: 3                 # a new attempt goes on from what is stored
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    autoscalerOptions: {version: v2, idleTimeoutSeconds: 120}
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: head
              image: &image your-registry/brainsweep-study:1
              resources:
                limits: {cpu: "4", memory: 16Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 16
        rayStartParams: {disable-usage-stats: "true"}
        template:
          spec:
            restartPolicy: Never
            containers:
              - name: worker
                image: *image
                resources:
                  limits: {cpu: "4", memory: 24Gi, nvidia.com/gpu: "1"}

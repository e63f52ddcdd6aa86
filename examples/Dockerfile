# The image for kuberay-job.yaml. From the repository's root:
#   make wheel && docker build -f examples/Dockerfile -t your-registry/brainsweep-study:1 .
FROM python:3.11
ENV RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled
COPY dist /dist
RUN pip install --no-cache-dir -c /dist/constraints.txt "$(ls /dist/*.whl)[cuda13,s3]"
COPY study /study

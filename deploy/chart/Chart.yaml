apiVersion: v2
name: tutti
description: Estimates an audio classifier's accuracy on unlabelled data, as a standing cluster or a batch run
version: 0.1.0
appVersion: 0.1.0
# For Jobs' success and replacement policies.
kubeVersion: ">=1.31.0-0"

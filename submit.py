"""Runs a study on the cluster's head: ray submit cluster.yaml submit.py -- study/study.yaml"""

import sys

from brainsweep.pipeline.cli import main

sys.argv[1:1] = ["run", "--address", "auto"]
main()

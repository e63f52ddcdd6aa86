from brainsweep.pipeline.cli import main

main()

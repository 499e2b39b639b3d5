worker: COUNTERSIGN_EPHEMERAL=true exec bin/countersign run
web: COUNTERSIGN_EPHEMERAL=true HOST=0.0.0.0 exec bin/countersign run

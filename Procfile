web: HOST=0.0.0.0 countersign run

# Copied into $CRAG_HOME/dagster on first use; edit that copy to change one home.
telemetry:
  enabled: false
nux:
  enabled: false
# Capturing a run's output would start four more processes for each run, and hold up the progress bars.
compute_logs:
  module: dagster.core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

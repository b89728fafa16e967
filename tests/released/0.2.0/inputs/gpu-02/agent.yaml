host: gpu-02
health_interval: 1s
on_fault: echo drained >> "$HOOKS_FILE"
on_recovery: echo resumed >> "$HOOKS_FILE"

# Alerting rules for Prometheus: list this file under rule_files.
groups:
  - name: raptor
    rules:
      - alert: SensorSilent
        expr: raptor_location_unwell{status="silent"}
      # A sensor that only pushes is never polled, so it goes stale and not silent.
      - alert: SensorStale
        expr: raptor_location_unwell{status="stale"}
      # Needs a scrape of ?network=NAME&estimates=true. Lower the chance if a miss costs more
      # than a false alarm.
      - alert: ThresholdLikelyCrossed
        expr: raptor_chance_above >= 0.5 or raptor_chance_below >= 0.5
        annotations:
          summary: >-
            {{ $labels.quantity }} at {{ $labels.location }} is beyond its threshold,
            with a chance of {{ $value | humanizePercentage }}
      - alert: NoReadingForAnHour
        expr: raptor_reading_age_seconds{of="newest"} > 3600
      - alert: ReadingsRejected
        expr: rate(raptor_readings_total{outcome="rejected"}[15m]) > 0
      - alert: NetworksUnwatched
        expr: raptor_networks_unreported > 0
      - alert: RedisAway
        expr: raptor_redis_up == 0
      - alert: RedisCouldLoseWrites
        expr: raptor_redis_risk > 0
      - alert: RedisSlow
        expr: histogram_quantile(0.99, rate(raptor_redis_call_seconds_bucket[5m])) > 0.25
      - alert: RedisFilling
        expr: raptor_redis_memory_bytes / (raptor_redis_memory_limit_bytes > 0) > 0.8

# Alerting rules for Prometheus. prometheus.yml, beside this file, has the scrapes that they need.
groups:
  - name: raptor
    rules:
      # While one of these four is pending or firing, some network cannot be seen.
      - alert: ServiceAway
        expr: >-
          min by (job, instance) (up{job=~"raptor.*"}) == 0
          or absent(raptor_redis_up or raptor_locations or raptor_estimates_unreported)
        for: 1m
        annotations:
          summary: A scrape of evar-raptor fails, so sensors and thresholds are not being watched
      - alert: RedisAway
        expr: raptor_redis_up == 0
      - alert: NetworksUnwatched
        expr: >-
          max(raptor_networks) - (count(count by (network) (raptor_locations)) or vector(0)) > 0
        for: 5m
        annotations:
          summary: No scrape covers {{ $value }} networks
      - alert: ThresholdsUnwatched
        expr: >-
          max without (instance, page) (raptor_thresholds) > 0
          unless on (network) raptor_estimates_unreported
        for: 5m
        annotations:
          summary: "{{ $labels.network }} has thresholds, but its estimates are not scraped"

      # The second half of each of the next five keeps it firing while its network cannot be seen.
      # Otherwise an outage during a frost would be announced as the end of the frost.
      - alert: SensorSilent
        expr: >-
          max without (instance, page) (raptor_location_unwell{status="silent"})
          or max without (alertname, alertstate) (
            ALERTS{alertname="SensorSilent"} unless on (network) raptor_locations
            and on () ALERTS{alertname=~"ServiceAway|RedisAway|.*Unwatched"})
      # A sensor that only pushes is never polled, so it goes stale and not silent.
      - alert: SensorStale
        expr: >-
          max without (instance, page) (raptor_location_unwell{status="stale"})
          or max without (alertname, alertstate) (
            ALERTS{alertname="SensorStale"} unless on (network) raptor_locations
            and on () ALERTS{alertname=~"ServiceAway|RedisAway|.*Unwatched"})
      - alert: SensorStuck
        expr: >-
          max without (instance, page) (raptor_location_unwell{status="stuck"})
          or max without (alertname, alertstate) (
            ALERTS{alertname="SensorStuck"} unless on (network) raptor_locations
            and on () ALERTS{alertname=~"ServiceAway|RedisAway|.*Unwatched"})
      - alert: NoReadingForAnHour
        expr: >-
          max without (instance, page) (raptor_reading_age_seconds{of="newest"}) > 3600
          or max without (alertname, alertstate) (
            ALERTS{alertname="NoReadingForAnHour"} unless on (network) raptor_locations
            and on () ALERTS{alertname=~"ServiceAway|RedisAway|.*Unwatched"})
      # Lower the chance if a miss costs more than a false alarm. A sensor that stops reporting
      # or sticks keeps its alert too, since its chance then falls only for lack of news. If a
      # network has more sensors in trouble than a scrape names, this may be one of them.
      - alert: ThresholdLikelyCrossed
        expr: >-
          max without (instance) (raptor_chance_above >= 0.5 or raptor_chance_below >= 0.5)
          or max without (alertname, alertstate) (
            ALERTS{alertname="ThresholdLikelyCrossed"} unless on (network) raptor_estimates_unreported
            and on () ALERTS{alertname=~"ServiceAway|RedisAway|.*Unwatched"}
            or ALERTS{alertname="ThresholdLikelyCrossed"}
            and on (network, location) raptor_location_unwell{status=~"silent|stale|stuck"}
            or ALERTS{alertname="ThresholdLikelyCrossed"} and on (network) (
              sum by (network) (max by (network, status) (
                raptor_locations{status=~"silent|stale|stuck|suspect"}))
              > count by (network) (group by (network, location) (raptor_location_unwell))))
        annotations:
          summary: "{{ $labels.quantity }} at {{ $labels.location }} is probably beyond its threshold"

      # One wild reading is no fault, and the next reading usually settles it.
      - alert: SensorSuspect
        expr: max without (instance, page) (raptor_location_unwell{status="suspect"})
        for: 60m
      - alert: SensorsMixed
        expr: max without (instance, page) (raptor_mixed_series) > 0
        annotations:
          summary: A location may hold two sensors' readings; see mixed_series on the network's page
      - alert: ReadingsRejected
        expr: max without (instance, page) (rate(raptor_readings_total{outcome="rejected"}[15m])) > 0
      - alert: RedisCouldLoseWrites
        expr: raptor_redis_risk > 0
      - alert: RedisSlow
        expr: histogram_quantile(0.99, rate(raptor_redis_call_seconds_bucket[5m])) > 0.25
      - alert: RedisFilling
        expr: raptor_redis_memory_bytes / (raptor_redis_memory_limit_bytes > 0) > 0.8

# Alerting rules for Prometheus. They need the scrapes set up in prometheus.yml, beside this file.
groups:
  - name: raptor
    rules:
      # These four mean that Prometheus has no current metrics for some network.
      - alert: ServiceAway
        expr: >-
          min by (job, instance) (up{job=~"raptor.*"}) == 0
          or absent(raptor_redis_up or raptor_locations or raptor_estimates_unreported)
        for: 1m
        annotations:
          summary: Prometheus cannot scrape evar-raptor, so sensors and thresholds are not being watched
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

      # In the next seven rules, the part after `or` keeps an alert firing while its network's
      # metrics are missing. Otherwise an outage during a frost would look like the frost's end.
      - alert: SensorSilent
        expr: >-
          max without (instance, page) (raptor_location_unwell{status="silent"})
          or max without (alertname, alertstate) (
            ALERTS{alertname="SensorSilent"} unless on (network) raptor_locations
            and on () ALERTS{alertname=~"ServiceAway|RedisAway|.*Unwatched"})
      # A sensor that only pushes is never polled, so if it dies it turns stale, not silent.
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
      # Lower the 0.5 if a missed crossing costs more than a false alarm.
      # The alert also keeps firing while its sensor is silent, stale or stuck, because the chance
      # then falls only for lack of readings. A scrape names a limited number of such sensors. When
      # a network has more, any sensor might be among them, so all its alerts keep firing.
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
      # This needs the setting warn_within_seconds. The service itself holds a warning until its
      # chance has halved, so the alert does not flap. It also keeps firing while its sensor is
      # silent, stale or stuck.
      - alert: CrossingExpected
        expr: >-
          max without (instance) (raptor_warning) == 1
          or max without (alertname, alertstate) (
            ALERTS{alertname="CrossingExpected"} unless on (network) raptor_estimates_unreported
            and on () ALERTS{alertname=~"ServiceAway|RedisAway|.*Unwatched"}
            or ALERTS{alertname="CrossingExpected"}
            and on (network, location, quantity) raptor_warning_unknown)
        annotations:
          summary: "{{ $labels.quantity }} at {{ $labels.location }} may soon be beyond its threshold"
      # This also keeps firing while a slow search leaves raptor_shifts out of the scrape.
      - alert: SensorShifted
        expr: >-
          max without (instance, kind) (raptor_shift_size)
          or max without (alertname, alertstate) (
            ALERTS{alertname="SensorShifted"} unless on (network) raptor_estimates_unreported
            and on () ALERTS{alertname=~"ServiceAway|RedisAway|.*Unwatched"}
            or ALERTS{alertname="SensorShifted"}
            unless on (network, quantity) raptor_shifts
            and on (network, quantity) raptor_estimate)
        annotations:
          summary: >-
            {{ $labels.quantity }} at {{ $labels.location }} has shifted against the other locations.
            See GET /shifts, check the sensor, and then set its serviced_at

      # This waits an hour, because the next reading usually confirms or clears an outlier.
      - alert: SensorSuspect
        expr: max without (instance, page) (raptor_location_unwell{status="suspect"})
        for: 60m
      - alert: SensorsMixed
        expr: max without (instance, page) (raptor_mixed_series) > 0
        annotations:
          summary: A location may hold two sensors' readings; see mixed_series in GET /networks/NAME
      - alert: ReadingsRejected
        expr: max without (instance, page) (rate(raptor_readings_total{outcome="rejected"}[15m])) > 0
      - alert: RedisCouldLoseWrites
        expr: raptor_redis_risk > 0
      - alert: RedisSlow
        expr: histogram_quantile(0.99, rate(raptor_redis_call_seconds_bucket[5m])) > 0.25
      - alert: RedisFilling
        expr: raptor_redis_memory_bytes / (raptor_redis_memory_limit_bytes > 0) > 0.8

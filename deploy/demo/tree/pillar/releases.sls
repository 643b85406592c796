# Where nodes should be. Raising it changes nothing until `orchctl run update`.
release: v1

releases:
  v1: {shop: 1.4.0}
  v2: {shop: 2.0.1}
  v3: {shop: 2.1.0}
  v4: {shop: 3.0.0-broken}

update:
  batch: 2
  health:
    - function: state.apply
      arg: [shop.healthy]
  health_timeout: 1s
  on_failure: rollback

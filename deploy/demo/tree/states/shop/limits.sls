shop-limits:
  file.managed:
    - name: {{ (grains.home ~ '/limits.conf') | json }}
    - contents: |
        node {{ grains.id }}
        workers {{ pillar.get('workers', 4) }}

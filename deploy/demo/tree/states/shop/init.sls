{% from 'shop/map.jinja' import shop with context %}

shop-config:
  file.managed:
    - name: {{ (shop.home ~ '/shop.json') | json }}
    - source: salt://shop/files/shop.json.jinja
    - template: jinja
    - context:
        version: {{ shop.version | json }}

shop-restarted:
  cmd.run:
    - name: {{ (shop.control ~ ' restart') | json }}
    - undo: {{ (shop.control ~ ' restart') | json }}
    - cwd: {{ shop.home | json }}
    - onchanges:
      - file: shop-config

release:
  grains.present:
    - value: {{ shop.release }}
    - require:
      - cmd: shop-restarted

# The check of update:health. A service with a fixed port would need only `http: URL` there.
{% from 'shop/map.jinja' import shop with context %}

shop-answers:
  http.query:
    - name: http://{{ salt['file.read'](shop.home ~ '/address') }}/
    - status: 200

# Tells the rest of the cluster that this node is at its own release again, since no undo reaches the mine.
{%- from 'kubernetes/settings.jinja' import releases with context %}
{%- set published = salt['mine.get']('L@' ~ grains.id, 'kubernetes').get(grains.id) %}
{%- set release = grains.release | string %}
{%- if published and published.get('release') != release %}

kubernetes-facts:
  module.run:
    - mine.send:
      - name: kubernetes
      - mine_function: test.echo
      - text: {{ dict(published, release=release, version=releases[release].kubernetes | string) | json }}
{%- endif %}

openapi: 3.1.0
info:
  title: orch
  version: "1"
  description: >-
    The documents are those of `orchctl -o json`. Later releases may add keys, parameters and routes.
    A parameter that a route does not have is refused.
security:
  - token: []
  - page: []
paths:
  /api/v1/operator:
    get:
      summary: The operator that the token stands for
      responses:
        "200": {description: Its name and rules, content: {application/json: {schema: {$ref: "#/components/schemas/Operator"}}}}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/signin:
    get:
      summary: How to sign in, beside with a token
      security: []
      responses:
        "200":
          description: Empty unless the master has an OpenID Connect provider
          content: {application/json: {schema: {type: object, properties: {oidc: {type: string, description: The URL of /oidc/login.}, provider: {type: string}}}}}
        default: {$ref: "#/components/responses/Refused"}
    post:
      summary: Get the page's cookie for a token
      security: []
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [token], properties: {token: {type: string}}}}}
      responses:
        "200": {description: "The session lasts 12 hours, or until the token ends"}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/signout:
    post:
      summary: End the session or token that is sent, and delete the page's cookie
      responses:
        "200": {description: Also if it had ended}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/sessions:
    get:
      summary: List tokens and sessions. An operator who is no administrator sees its own
      parameters:
        - {name: operator, in: query, schema: {type: string}, description: Only those of this operator.}
      responses:
        "200": {description: Newest first, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Session"}}}}}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/sessions/{id}/withdraw:
    parameters:
      - $ref: "#/components/parameters/id"
    post:
      summary: End a token or session at once, and those that were made with it
      responses:
        "200": {description: Those that have ended, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Session"}}}}}
        default: {$ref: "#/components/responses/Refused"}
  /oidc/login:
    get:
      summary: Send a browser to the provider
      description: "The query may hold `return`, the place on the page to come back to, or `orchctl`, the key of an `orchctl login`."
      security: []
      responses:
        "303": {description: To the provider}
        default: {description: "Why not, in HTML"}
  /oidc/callback:
    get:
      summary: The redirect URI to register at the provider
      security: []
      responses:
        "200": {description: "The code for `orchctl login`, in HTML"}
        "303": {description: "To the page, with its cookie"}
        default: {description: "Why not, in HTML"}
  /oidc/orchctl:
    post:
      summary: Finish an `orchctl login`
      security: []
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [key, code], properties: {key: {type: string}, code: {type: string}}}}}
      responses:
        "200": {description: "The `session`, the addresses of the `masters`, and their `ca`"}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/nodes:
    get:
      summary: List nodes
      parameters:
        - {name: target, in: query, schema: {type: string}, description: "Only these. One that matches no node is refused."}
        - {name: brief, in: query, schema: {type: boolean}, description: "Of the grains, only release, os, osrelease and reboot_required."}
      responses:
        "200": {description: Sorted by ID, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Node"}}}}}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/nodes/{id}/hold:
    parameters:
      - $ref: "#/components/parameters/id"
    post:
      summary: Keep every change off a node
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [reason]
              properties:
                reason: {type: string, maxLength: 200}
      responses:
        "200": {description: It is held, content: {application/json: {schema: {$ref: "#/components/schemas/Holding"}}}}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/nodes/{id}/release:
    parameters:
      - $ref: "#/components/parameters/id"
    post:
      summary: End the hold on a node
      responses:
        "200": {description: Also if it was not held, content: {application/json: {schema: {$ref: "#/components/schemas/Holding"}}}}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/actions:
    get:
      summary: What the operator can do now with one thing. Nothing is tried, and nothing is audited.
      description: With no parameter, the actions are test_states, test_plan, decide_keys and list_migrations.
      parameters:
        - {name: job, in: query, schema: {type: string}, description: "kill, and undo for a job that applied states."}
        - {name: run, in: query, schema: {type: string}, description: "pause, resume, skip (a resume without some nodes), approve and abort."}
        - {name: review, in: query, schema: {type: string}, description: approve and apply.}
        - {name: node, in: query, schema: {type: string}, description: hold and release.}
        - {name: target, in: query, schema: {type: string}, description: "list. Beside job, it is the target of the undo."}
      responses:
        "200":
          description: The tree is not rendered, so a run may still be refused for what is in that.
          content:
            application/json:
              schema:
                type: object
                required: [allowed, refused]
                properties:
                  allowed: {$ref: "#/components/schemas/Texts"}
                  refused: {type: object, additionalProperties: {type: string}, description: Why not.}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/keys:
    get:
      summary: List keys. Only an administrator is shown those that are not accepted.
      parameters:
        - {name: waiting, in: query, schema: {type: boolean}, description: Only those that wait.}
      responses:
        "200": {description: Sorted by ID, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Key"}}}}}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/keys/{id}/accept:
    parameters:
      - $ref: "#/components/parameters/id"
    post:
      summary: Let in a node whose key waits
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [key]
              properties:
                key: {type: string, description: "The key as it was listed. If that one no longer waits, the status is 409."}
                roles: {$ref: "#/components/schemas/Texts", description: Needed if the node claims any.}
                cluster: {type: string, description: Needed if the node claims one.}
                env: {type: string}
      responses:
        "200": {description: It is accepted, content: {application/json: {schema: {$ref: "#/components/schemas/Key"}}}}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/keys/{id}/reject:
    parameters:
      - $ref: "#/components/parameters/id"
    post:
      summary: Keep out a key that waits
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [key]
              properties:
                key: {type: string, description: As for accept.}
      responses:
        "200": {description: It is rejected, content: {application/json: {schema: {$ref: "#/components/schemas/Key"}}}}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/drift:
    get:
      summary: What each node's latest highstate has shown
      parameters:
        - {name: target, in: query, schema: {type: string}, description: "Only these. One that matches no node is refused."}
        - {name: brief, in: query, schema: {type: boolean}, description: "Name the states, without their results."}
      responses:
        "200":
          description: By node
          content:
            application/json:
              schema:
                type: object
                properties:
                  ok: {type: boolean, description: Every node is clean.}
                  nodes: {type: object, additionalProperties: {$ref: "#/components/schemas/Drift"}}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/migrations:
    get:
      summary: How each migration stands on each node
      parameters:
        - {name: cluster, in: query, schema: {type: string}, description: Only this one.}
      responses:
        "200":
          description: One for each migration and cluster
          content:
            application/json:
              schema:
                type: object
                properties:
                  migrations: {type: array, items: {$ref: "#/components/schemas/Migration"}}
                  warnings: {$ref: "#/components/schemas/Texts"}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/audit:
    get:
      summary: Read the audit log, as an administrator
      parameters:
        - $ref: "#/components/parameters/last"
        - {name: before, in: query, schema: {type: integer, minimum: 1}, description: Only entries with a lower sequence.}
        - {name: operator, in: query, schema: {type: string}, description: Only those of this operator.}
        - {name: node, in: query, schema: {type: string}, description: Only those about this node.}
        - {name: refused, in: query, schema: {type: boolean}, description: Only refusals.}
      responses:
        "200": {description: Newest first, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/AuditEntry"}}}}}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/jobs:
    get:
      summary: List jobs
      parameters:
        - $ref: "#/components/parameters/last"
        - {name: run, in: query, schema: {type: string}, description: Only those of this run.}
        - {name: node, in: query, schema: {type: string}, description: Only those for this node.}
        - {name: before, in: query, schema: {type: string}, description: "Only those that are older than this job, which must still be kept."}
        - {name: search, in: query, schema: {type: string}, description: "Words that must each be in the ID, function, arguments, target, operator or run, in any case."}
        - {name: function, in: query, schema: {type: string}, description: A glob.}
        - {name: operator, in: query, schema: {type: string}, description: Only those of this operator.}
        - {name: failed, in: query, schema: {type: boolean}, description: "Only those that did not succeed on some node, or on that of `node`."}
        - {name: running, in: query, schema: {type: boolean}, description: Only those that are not over.}
      responses:
        "200": {description: Newest first, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Job"}}}}}
        default: {$ref: "#/components/responses/Refused"}
    post:
      summary: Start a job
      parameters:
        - $ref: "#/components/parameters/once"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [target, function]
              properties:
                target: {type: string}
                function: {type: string}
                args: {type: array, items: {}}
                kwargs: {type: object}
                secrets: {$ref: "#/components/schemas/Secrets"}
                batch: {type: [integer, string], description: "How many nodes at a time, or a percentage."}
                max_failures: {type: [integer, string], description: "How many nodes of a batch may fail before the rest are skipped, or a percentage. The default is none."}
                batch_wait: {type: [number, string], description: "How long after each node of a batch the next starts: seconds, or a duration."}
                subset: {type: integer, minimum: 1, description: "Only this many of the target's nodes."}
                timeout: {type: [number, string], default: 1h, description: "For each node: seconds, or a duration."}
                stale: {$ref: "#/components/schemas/Stale"}
                confirm: {type: [number, string], description: "A node that cannot reach the master anew within this time after the job undoes it."}
      responses:
        "202": {$ref: "#/components/responses/JobID"}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/jobs/{id}:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      summary: Show a job
      parameters:
        - $ref: "#/components/parameters/wait"
        - {name: brief, in: query, schema: {type: boolean}, description: Leave out the returns.}
        - {name: groups, in: query, schema: {type: boolean}, description: "Add the equal changes in groups, which a test has unless `brief` is given."}
        - {name: node, in: query, schema: {type: string}, description: "Only this node, of which alone `ok` then speaks. Not with `wait`."}
      responses:
        "200": {description: Also for one that failed, content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/jobs/{id}/kill:
    parameters:
      - $ref: "#/components/parameters/id"
    post:
      summary: Stop a job where it runs, and start it nowhere else
      responses:
        "200": {$ref: "#/components/responses/JobID"}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/jobs/{id}/undo:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/once"
    post:
      summary: Start a job that puts back what this one changed
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                target: {type: string, description: The default is every node on which the job ran.}
                test: {type: boolean}
                batch: {type: [integer, string], description: As when a job is started.}
                max_failures: {type: [integer, string]}
                timeout: {type: [number, string], default: 1h}
      responses:
        "202": {$ref: "#/components/responses/JobID"}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/runs:
    get:
      summary: List runs
      parameters:
        - $ref: "#/components/parameters/last"
      responses:
        "200": {description: "Newest first, without steps", content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Run"}}}}}
        default: {$ref: "#/components/responses/Refused"}
    post:
      summary: Start a run, without asking about drains and reboots
      parameters:
        - $ref: "#/components/parameters/once"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [plan]
              properties:
                plan: {type: string}
                cluster: {type: string}
                limit: {type: string, description: A target.}
                pillar: {type: object}
                secrets: {$ref: "#/components/schemas/Secrets"}
                test: {type: boolean}
                skip_unreachable: {type: boolean}
                confirm: {type: boolean, description: "Without it, a run that deletes nodes, machines or data is refused."}
                trust_ledger: {type: boolean, description: "After a restore, trust the master's record of migrations where a node cannot confirm it."}
                env: {type: string, description: "The environment. The default is the usual one of the cluster's nodes."}
                pillar_env: {type: string, description: "That of the pillar, if it is another."}
                stale: {$ref: "#/components/schemas/Stale"}
      responses:
        "202": {description: It has started, content: {application/json: {schema: {$ref: "#/components/schemas/Run"}}}}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/runs/{id}:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      summary: Show a run
      parameters:
        - $ref: "#/components/parameters/wait"
      responses:
        "200": {description: Also for one that failed, content: {application/json: {schema: {$ref: "#/components/schemas/Run"}}}}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/runs/{id}/events:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      summary: Follow a run from its start to its end
      parameters:
        - $ref: "#/components/parameters/resume"
      responses:
        "200":
          description: >-
            A RunLine for each line of progress. After each group of them, and every 10 s, the event `run` has the Run without its steps.
            The event `error` ends the stream early.
          content: {text/event-stream: {schema: {$ref: "#/components/schemas/RunLine"}}}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/runs/{id}/pause:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/once"
    post:
      summary: Let the nodes that are in progress finish, and start no other
      responses:
        "200": {$ref: "#/components/responses/Order"}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/runs/{id}/resume:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/once"
    post:
      summary: Go on with a paused or failed run
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                skip: {type: array, items: {type: string}, description: Nodes to go on without.}
                skip_unreachable: {type: boolean}
                confirm: {type: boolean, description: Agree to deletions that the run was not started with.}
                stale: {$ref: "#/components/schemas/Stale"}
      responses:
        "200": {$ref: "#/components/responses/Order"}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/runs/{id}/approve:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/once"
    post:
      summary: Let a run go past the approval that it waits for
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                gate: {type: string, description: "The run's `gate`. Only its first needs none, and a wrong one is 409."}
      responses:
        "200": {$ref: "#/components/responses/Order"}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/runs/{id}/abort:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/once"
    post:
      summary: End a run, after its onfail steps. A second abort kills its jobs.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                kill: {type: boolean, default: true, description: "With false, a second abort is 409 and kills nothing."}
      responses:
        "200": {$ref: "#/components/responses/Order"}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/reviews:
    get:
      summary: List reviews. A job or a run that is a test makes one, which has its ID.
      parameters:
        - $ref: "#/components/parameters/last"
      responses:
        "200": {description: "Newest first, without nodes and groups", content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Review"}}}}}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/reviews/{id}:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      summary: Show what a review would change, and how it stands
      parameters:
        - {name: brief, in: query, schema: {type: boolean}, description: "Only how it stands, as in the list."}
      responses:
        "200": {description: The review, content: {application/json: {schema: {$ref: "#/components/schemas/Review"}}}}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/reviews/{id}/approve:
    parameters:
      - $ref: "#/components/parameters/id"
    post:
      summary: Agree to another operator's review
      responses:
        "200": {description: "The review, without nodes and groups", content: {application/json: {schema: {$ref: "#/components/schemas/Review"}}}}
        "409": {$ref: "#/components/responses/Refused"}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/reviews/{id}/apply:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/once"
    post:
      summary: Start the job or the run that does what a review showed
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                batch: {type: [integer, string], description: "For a job, as when one is started. The default is the test's."}
                max_failures: {type: [integer, string], description: For a job.}
                timeout: {type: [number, string], description: For a job.}
                skip_unreachable: {type: boolean, description: For a run.}
                confirm: {type: [boolean, number, string], description: "As when a job or a run is started: a job's timer, or true for a run that deletes."}
      responses:
        "202": {description: It has started, content: {application/json: {schema: {type: object, properties: {job: {type: string}, run: {type: string}}}}}}
        "409": {$ref: "#/components/responses/Refused"}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/events:
    get:
      summary: Follow events
      parameters:
        - {name: tag, in: query, schema: {type: string}, description: A glob.}
        - {name: since, in: query, schema: {type: string, format: date-time}, description: "Start with stored events from then on, and not from now."}
        - $ref: "#/components/parameters/resume"
      responses:
        "200":
          description: An Event for each. The event `gap` says that some are no longer held, and `error` ends the stream; both hold an Error.
          content: {text/event-stream: {schema: {$ref: "#/components/schemas/Event"}}}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/openapi.yaml:
    get:
      summary: This file
      security: []
      responses:
        "200": {description: OpenAPI, content: {application/yaml: {}}}
  /healthz:
    get: &health
      summary: Whether the process answers
      security: []
      responses:
        "200": {$ref: "#/components/responses/Health"}
    head: *health
  /readyz:
    get: &readiness
      summary: Whether this is the master to ask
      security: []
      responses:
        "200": {$ref: "#/components/responses/Health"}
        "503": {$ref: "#/components/responses/Health"}
    head: *readiness
  /metrics:
    get:
      summary: Metrics for Prometheus
      responses:
        "200": {description: A standby gives only what /healthz says, content: {text/plain: {}}}
        default: {$ref: "#/components/responses/Refused"}
  /:
    get:
      summary: "salt-api: list the clients"
      security: []
      responses:
        "200": {$ref: "#/components/responses/Salt"}
        "302": {description: A browser is sent to the page}
    post:
      summary: "salt-api: run commands"
      security: [{session: []}]
      requestBody: {$ref: "#/components/requestBodies/Salt"}
      responses:
        "200": {$ref: "#/components/responses/Salt"}
        default: {$ref: "#/components/responses/Refused"}
  /login:
    post:
      summary: "salt-api: get a session's token, with a token as the password"
      security: []
      requestBody: {$ref: "#/components/requestBodies/Salt"}
      responses:
        "200": {$ref: "#/components/responses/Salt"}
        default: {$ref: "#/components/responses/Refused"}
  /token:
    post:
      summary: "salt-api: the same as /login, in the shape that goes with /run"
      security: []
      requestBody: {$ref: "#/components/requestBodies/Salt"}
      responses:
        "200": {$ref: "#/components/responses/Salt"}
        default: {$ref: "#/components/responses/Refused"}
  /run:
    post:
      summary: "salt-api: run commands that each hold a password or a token"
      security: []
      requestBody: {$ref: "#/components/requestBodies/Salt"}
      responses:
        "200": {$ref: "#/components/responses/Salt"}
        default: {$ref: "#/components/responses/Refused"}
  /logout:
    post:
      summary: "salt-api: end the token that is sent"
      security: [{session: []}]
      responses:
        "200": {$ref: "#/components/responses/Salt"}
        default: {$ref: "#/components/responses/Refused"}
  /minions:
    get:
      summary: "salt-api: the nodes' grains"
      security: [{session: []}]
      responses:
        "200": {$ref: "#/components/responses/Salt"}
        default: {$ref: "#/components/responses/Refused"}
    post:
      summary: "salt-api: start jobs, as local_async does"
      security: [{session: []}]
      requestBody: {$ref: "#/components/requestBodies/Salt"}
      responses:
        "202": {$ref: "#/components/responses/Salt"}
        default: {$ref: "#/components/responses/Refused"}
  /minions/{id}:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      summary: "salt-api: the grains of the nodes that an ID or a glob matches"
      security: [{session: []}]
      responses:
        "200": {$ref: "#/components/responses/Salt"}
        default: {$ref: "#/components/responses/Refused"}
  /jobs:
    get:
      summary: "salt-api: list jobs"
      security: [{session: []}]
      responses:
        "200": {$ref: "#/components/responses/Salt"}
        default: {$ref: "#/components/responses/Refused"}
  /jobs/{id}:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      summary: "salt-api: a job's returns"
      security: [{session: []}]
      responses:
        "200": {$ref: "#/components/responses/Salt"}
        default: {$ref: "#/components/responses/Refused"}
  /events:
    get:
      summary: "salt-api: follow events"
      security: [{session: []}]
      parameters:
        - {name: token, in: query, schema: {type: string}, description: In place of the header.}
        - {name: salt_token, in: query, schema: {type: string}, description: The same.}
      responses:
        "200": {description: Server-sent events, content: {text/event-stream: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Refused"}
  /hook:
    post:
      summary: "salt-api: send the event salt/netapi/hook"
      security: [{session: []}]
      requestBody: {content: {application/json: {schema: {}}, application/x-www-form-urlencoded: {schema: {type: object}}}}
      responses:
        "200": {$ref: "#/components/responses/Salt"}
        default: {$ref: "#/components/responses/Refused"}
  /hook/{name}:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}, description: It may hold slashes.}
    post:
      summary: "salt-api: send the event salt/netapi/hook/NAME"
      security: [{session: []}]
      requestBody: {content: {application/json: {schema: {}}, application/x-www-form-urlencoded: {schema: {type: object}}}}
      responses:
        "200": {$ref: "#/components/responses/Salt"}
        default: {$ref: "#/components/responses/Refused"}
components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: What `orchctl http token` prints.}
    session: {type: apiKey, in: header, name: X-Auth-Token}
    page: {type: apiKey, in: cookie, name: __Host-orch-session, description: A POST from another origin is refused.}
  parameters:
    id: {name: id, in: path, required: true, schema: {type: string}}
    last: {name: last, in: query, schema: {type: integer, minimum: 1, default: 50}, description: How many.}
    wait: {name: wait, in: query, schema: {type: boolean}, description: Answer only once it has ended.}
    once: {name: Idempotency-Key, in: header, schema: {type: string}, description: The same request with the same key does nothing twice.}
    resume: {name: Last-Event-ID, in: header, schema: {type: string}, description: Go on after the event with this id.}
  requestBodies:
    Salt:
      required: true
      description: As salt-api takes it.
      content:
        application/json: {schema: {type: [array, object], items: {type: object}}}
        application/x-www-form-urlencoded: {schema: {type: object}}
  responses:
    Refused: {description: Why not, content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}}
    JobID: {description: The job's ID, content: {application/json: {schema: {type: object, required: [job], properties: {job: {type: string}}}}}}
    Order: {description: What happens now, content: {application/json: {schema: {$ref: "#/components/schemas/Order"}}}}
    Health: {description: This master's part, content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}}
    Salt: {description: As salt-api answers, content: {application/json: {}, application/x-yaml: {}}}
  schemas:
    Time: {type: string, format: date-time}
    Texts: {type: array, items: {type: string}}
    Secrets: {type: array, items: {type: string}, description: Texts in this request that are to be masked wherever they are shown.}
    Status: {type: string, enum: [pending, running, ok, failed, unreachable, timeout, interrupted, skipped, held]}
    Stale: {type: boolean, description: "If a git remote does not answer, use the commit that was fetched last."}
    Trees:
      type: array
      description: One for each environment. Absent where the master has only plain folders.
      items:
        type: object
        required: [env, pillar_env, commits]
        properties:
          env: {type: string}
          pillar_env: {type: string}
          nodes: {$ref: "#/components/schemas/Texts", description: Only where there are several.}
          commits:
            type: array
            items:
              type: object
              properties: {tree: {type: string, enum: [states, pillar]}, remote: {type: string}, ref: {type: string}, commit: {type: string}, stale: {type: boolean}}
    Error: {type: object, required: [error], properties: {error: {type: string}}}
    Health:
      type: object
      required: [status]
      properties:
        status: {type: string, enum: [active, standby, starting]}
        peers: {type: integer, description: "In a cluster, the other masters that it is connected to."}
        damaged: {type: boolean, description: Present until its damaged log has been rebuilt.}
        damaged_copies: {type: integer, description: "The damaged logs that it has set aside, if any."}
    Session:
      type: object
      required: [id, operator, kind, expires]
      properties:
        id: {type: string}
        operator: {type: string}
        kind: {enum: [token, page, orchctl, salt-api]}
        created: {$ref: "#/components/schemas/Time"}
        expires: {$ref: "#/components/schemas/Time"}
        address: {type: string, description: Where it signed in from.}
        parent: {type: string, description: "The one that it was made with, and ends with."}
        current: {type: boolean, description: This request was made with it.}
    Operator:
      type: object
      required: [name, admin, rules, key]
      properties:
        name: {type: string}
        admin: {type: boolean}
        needs_review: {type: boolean}
        full_name: {type: string, description: "A person's, as the provider last gave it."}
        groups: {$ref: "#/components/schemas/Texts"}
        key: {type: string}
        rules:
          type: array
          items:
            type: object
            properties:
              target: {type: string}
              functions: {$ref: "#/components/schemas/Texts"}
              states: {$ref: "#/components/schemas/Texts"}
              plans: {$ref: "#/components/schemas/Texts"}
              hooks: {$ref: "#/components/schemas/Texts"}
              overrides: {type: boolean}
              envs: {$ref: "#/components/schemas/Texts"}
    Hold:
      type: object
      required: [operator, since, reason]
      properties:
        operator: {type: string}
        since: {$ref: "#/components/schemas/Time"}
        reason: {type: string}
    Holding:
      type: object
      required: [id, held]
      properties:
        id: {type: string}
        held: {type: boolean}
        hold: {$ref: "#/components/schemas/Hold"}
        running: {type: array, items: {type: string}, description: "The jobs that had started on the node, and go on."}
        ended: {$ref: "#/components/schemas/Hold"}
    Node:
      type: object
      required: [id, roles, connected, cluster, grains]
      properties:
        id: {type: string}
        roles: {$ref: "#/components/schemas/Texts"}
        connected: {type: boolean}
        hold: {$ref: "#/components/schemas/Hold"}
        clones:
          type: array
          description: The other machines that have its key, and are kept out. Absent if there are none.
          items: {type: object, properties: {address: {type: string}, seen: {type: string, format: date-time}}}
        cluster: {type: string}
        env: {type: string, description: "Its usual environment, if it has been given one."}
        release: {description: "The grain, or null."}
        version: {type: string}
        enrolled: {$ref: "#/components/schemas/Time"}
        grains: {type: object}
    Key:
      type: object
      required: [id, state, roles, cluster, key]
      properties:
        id: {type: string}
        state: {type: string, enum: [waiting, accepted, rejected]}
        roles: {$ref: "#/components/schemas/Texts", description: "While the key waits, these and the cluster are the node's claim."}
        cluster: {type: string}
        env: {type: string}
        key: {type: string}
    Drift:
      type: object
      required: [status]
      properties:
        status: {type: string, enum: [clean, drifted, unknown, unchecked]}
        job: {type: string}
        time: {$ref: "#/components/schemas/Time"}
        count: {type: integer, description: How many states would change or have failed.}
        states: {$ref: "#/components/schemas/Texts", description: The first few of them.}
        results: {type: object}
        comment: {type: string}
    Migration:
      type: object
      required: [name, cluster, one_off, hooks, nodes]
      properties:
        name: {type: string}
        cluster: {type: string}
        one_off: {type: boolean}
        hooks: {$ref: "#/components/schemas/Texts"}
        tgt: {type: string}
        disruptive: {type: boolean}
        skipped: {type: boolean}
        description: {type: string}
        nodes:
          type: object
          additionalProperties:
            type: object
            required: [status]
            properties:
              status: {type: string, enum: [pending, done, failed]}
              hooks: {$ref: "#/components/schemas/Texts", description: Those that are still to run.}
              run: {type: string}
              time: {$ref: "#/components/schemas/Time"}
    AuditEntry:
      type: object
      required: [time, who, call, request, nodes, allowed, sequence]
      properties:
        time: {$ref: "#/components/schemas/Time"}
        who: {type: string}
        call: {type: string}
        request: {type: string}
        nodes: {$ref: "#/components/schemas/Texts"}
        allowed: {type: boolean}
        sequence: {type: integer}
        started: {type: string, description: The job or the run that it started.}
        refusal: {type: string}
        approved_by: {$ref: "#/components/schemas/Texts"}
    Job:
      type: object
      required: [job, function, target, started, ok]
      properties:
        job: {type: string}
        function: {type: string}
        arguments: {type: string}
        target: {type: string}
        started: {$ref: "#/components/schemas/Time"}
        operator: {type: string}
        run: {type: string}
        ok: {type: boolean, description: Every node's status is ok.}
        review: {type: string, description: The review whose test it is.}
        reviewed: {type: string, description: The review that it applies.}
        trees: {$ref: "#/components/schemas/Trees"}
        groups: {$ref: "#/components/schemas/Groups"}
        counts: {type: object, additionalProperties: {type: integer}, description: "In a list, how many nodes have each status."}
        node_status: {$ref: "#/components/schemas/Status", description: "In a list for one node, how it stands there."}
        nodes: {type: object, additionalProperties: {$ref: "#/components/schemas/Outcome"}, description: Not in a list.}
    Outcome:
      type: object
      required: [status]
      properties:
        status: {$ref: "#/components/schemas/Status"}
        return: {}
        duration_ms: {type: integer}
        comment: {type: string}
        reason: {type: string, description: "Why the function failed, if its return does not say, such as a command's exit status."}
        late: {$ref: "#/components/schemas/Outcome"}
    Run:
      type: object
      required: [run, status]
      properties:
        run: {type: string}
        status: {type: string, enum: [running, paused, succeeded, failed, aborted]}
        plan: {type: string}
        cluster: {type: string}
        started: {$ref: "#/components/schemas/Time"}
        ended: {$ref: "#/components/schemas/Time"}
        test: {type: boolean}
        release: {type: string}
        limit: {type: string}
        operator: {type: string}
        reason: {type: string}
        next: {type: string, description: The command to go on with.}
        gate: {type: string, description: The gate that waits for approval.}
        skipped: {$ref: "#/components/schemas/Texts"}
        migrations: {$ref: "#/components/schemas/Texts"}
        warnings: {$ref: "#/components/schemas/Texts"}
        kubernetes: {type: object}
        review: {type: string, description: The review whose test it is.}
        reviewed: {type: string, description: The review that it applies.}
        trees: {$ref: "#/components/schemas/Trees"}
        groups: {$ref: "#/components/schemas/Groups"}
        steps: {type: array, items: {$ref: "#/components/schemas/Step"}}
    Step:
      type: object
      required: [id, kind, status, nodes]
      properties:
        id: {type: string}
        kind: {type: string}
        status: {$ref: "#/components/schemas/Status"}
        comment: {type: string}
        started: {$ref: "#/components/schemas/Time"}
        ended: {$ref: "#/components/schemas/Time"}
        return: {}
        nodes:
          type: object
          additionalProperties:
            type: object
            required: [status]
            properties:
              status: {$ref: "#/components/schemas/Status"}
              step: {type: string}
              comment: {type: string}
              changes: {$ref: "#/components/schemas/Texts"}
              job: {type: string}
              rolled_back: {type: boolean}
              return: {}
    Review:
      type: object
      required: [review, kind, status, operator, started, expires, node_count, approved_by]
      properties:
        review: {type: string}
        kind: {type: string, enum: [apply, run]}
        status: {type: string, enum: [testing, open, approved, applied, failed, expired]}
        reason: {type: string, description: Why it has failed.}
        operator: {type: string}
        started: {$ref: "#/components/schemas/Time"}
        expires: {$ref: "#/components/schemas/Time"}
        function: {type: string}
        arguments: {type: string}
        plan: {type: string}
        target: {type: string, description: "Of a run, its limit."}
        overrides: {$ref: "#/components/schemas/Texts"}
        approved_by: {$ref: "#/components/schemas/Texts"}
        applied: {type: string, description: The job or the run that applies it.}
        applied_by: {type: string}
        node_count: {type: integer}
        nodes: {$ref: "#/components/schemas/Texts"}
        groups: {$ref: "#/components/schemas/Groups"}
        run: {$ref: "#/components/schemas/Run"}
        warnings: {$ref: "#/components/schemas/Texts"}
        disruptions:
          type: array
          description: What the plan would do to nodes beside changing them.
          items:
            type: object
            required: [action, node]
            properties:
              action: {type: string, description: "Such as drain, reboot or delete."}
              node: {type: string}
              if_needed: {type: boolean}
              deletes: {type: boolean, description: "It cannot be undone, so to apply the review takes `confirm`."}
    Groups:
      type: array
      description: "The equal changes of a test, those with the fewest nodes first. In a text, <id> stands for each node's own ID."
      items:
        type: object
        required: [nodes]
        properties:
          nodes: {$ref: "#/components/schemas/Texts"}
          function: {type: string}
          id: {type: string}
          name: {}
          result: {type: [boolean, "null"], description: "As in Salt: null would change, false has failed."}
          comment: {}
          changes: {type: object}
          warnings: {$ref: "#/components/schemas/Texts"}
          unpredictable: {type: boolean, description: The test can tell only that it would act.}
          differs_unseen: {type: boolean, description: "Another group looks the same, and differs in a secret or in content that is not shown."}
          status: {$ref: "#/components/schemas/Status", description: "In place of a state, for nodes that ran none."}
          return: {description: What those nodes said.}
    Order:
      type: object
      required: [run, message]
      properties:
        run: {type: string}
        message: {type: string}
        tree_changes: {$ref: "#/components/schemas/Texts"}
    RunLine:
      type: object
      required: [time, text]
      properties:
        time: {$ref: "#/components/schemas/Time"}
        text: {type: string}
        failure: {type: boolean}
        step: {type: string}
        node: {type: string}
    Event:
      type: object
      required: [tag, time, data, sequence]
      properties:
        tag: {type: string}
        time: {$ref: "#/components/schemas/Time"}
        data: {}
        sequence: {type: integer}

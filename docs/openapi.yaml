openapi: 3.1.0
info:
  title: benchd
  version: "1"
  description: >
    Stores GPU benchmark results and answers questions about them. An unknown parameter is an
    error. analysis.md has the rules behind facets, trends, compare, summary and sol.
servers:
  - url: http://127.0.0.1:8470
security:
  - {}
  - token: []

paths:
  /metrics:
    get:
      operationId: prometheus
      summary: The daemon's own state in Prometheus's text format, and on request the fleet's
      description: integrations.md lists the metrics. The filters apply to the results.
      parameters:
        - {name: include, in: query, schema: {type: string}, description: "Some of results, devices, alerts, incidents and health, separated by commas or repeated."}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 200000, default: 10000}, description: The most samples of each section.}
        - $ref: "#/components/parameters/metric"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/tainted"
        - $ref: "#/components/parameters/probes"
      responses:
        "200":
          description: The samples.
          content:
            text/plain: {}
        default: {$ref: "#/components/responses/Error"}

  /:
    get:
      operationId: root
      summary: The dashboard
      responses:
        "200":
          description: A build without the dashboard answers as /healthz does, and names the API's prefix.
          content:
            text/html: {}
            application/json: {}
        default: {$ref: "#/components/responses/Error"}

  /healthz:
    get:
      operationId: health
      summary: Say that the daemon is up
      responses:
        "200": {$ref: "#/components/responses/Health"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/batches:
    post:
      operationId: sendBatches
      summary: Store msgpack batches; acknowledged once they are synced to disk
      parameters:
        - $ref: "#/components/parameters/receipt"
        - {name: seal, in: query, schema: {enum: [later, now], default: later}, description: "With `now`, the answer waits until recent batches are sealed, which makes queries quicker. For the last request of a long import."}
        - {name: Content-Encoding, in: header, schema: {enum: [zstd, identity]}}
      requestBody:
        required: true
        content:
          application/vnd.msgpack: {}
      responses:
        "200":
          description: Every record is on disk.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [batches, records, duplicates, receipt]
                properties:
                  batches: {type: integer}
                  records: {type: integer}
                  duplicates: {type: integer}
                  deleted: {type: integer, description: Those of the duplicates that a deletion keeps out}
                  receipt: {type: string}
        "400":
          description: >
            Bad input. With `rejected`, that many records were dated too far in the future; the others
            are on disk, and the answer also has the members of a 200.
          content:
            application/json:
              schema:
                type: object
                required: [error]
                properties:
                  error: {type: string}
                  rejected: {type: integer}
                  problems: {type: array, items: {type: string}, description: The first 20.}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/import:
    post:
      operationId: import
      summary: Store a tool's output in any format that `benchd parse` reads
      parameters:
        - {name: format, in: query, schema: {type: string}, description: Detected if left out.}
        - {name: file_name, in: query, schema: {type: string}, description: "Some formats take labels from it, and messages name it."}
        - {name: host, in: query, schema: {type: string}, description: Replaces what a tool prints; plain records keep their own.}
        - {name: hardware, in: query, schema: {type: string}, description: Replaces what a tool prints; plain records keep their own.}
        - {name: suite, in: query, schema: {type: string}, description: Replaces what a tool prints; plain records keep their own.}
        - {name: branch, in: query, schema: {type: string}, description: Replaces what a tool prints; plain records keep their own.}
        - {name: commit, in: query, schema: {type: string}, description: Replaces what a tool prints; plain records keep their own.}
        - {name: date, in: query, schema: {type: string}, description: Replaces what a tool prints; plain records keep their own.}
        - {name: label, in: query, schema: {$ref: "#/components/schemas/Texts"}, description: "key=value, for any other label in the same way."}
        - {name: time_column, in: query, schema: {type: string}, description: Of plain CSV.}
        - {name: host_column, in: query, schema: {type: string}, description: Of plain CSV.}
        - {name: label_column, in: query, schema: {$ref: "#/components/schemas/Texts"}, description: Columns of plain CSV that are labels though they hold numbers.}
        - {name: pattern, in: query, schema: {$ref: "#/components/schemas/Texts"}, description: Regular expressions with named groups.}
        - {name: encoding, in: query, schema: {type: string}, description: "An encoding that iconv knows, for a body that is not UTF-8 and has no byte-order mark."}
        - {name: date_order, in: query, schema: {enum: [dmy, mdy]}, description: How to read 01/02/2026.}
        - {name: decimal, in: query, schema: {enum: [point, comma]}, description: The decimal mark.}
      requestBody:
        required: true
        content:
          "*/*": {}
      responses:
        "200":
          description: What was stored.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [records, duplicates, rejected]
                properties:
                  records: {type: integer}
                  duplicates: {type: integer}
                  deleted: {type: integer, description: Those of the duplicates that a deletion keeps out}
                  rejected: {type: integer}
                  problems: {$ref: "#/components/schemas/Texts"}
                  warnings: {$ref: "#/components/schemas/Texts", description: "Where plain records contradict a parameter."}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/export:
    get:
      operationId: export
      summary: Stream records in the order of their arrival
      parameters:
        - {name: format, in: query, schema: {enum: [jsonl, csv, msgpack], default: jsonl}}
        - {name: after, in: query, schema: {type: string}, description: The Benchd-Cursor of an earlier export with the same filter.}
        - $ref: "#/components/parameters/metric"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/tainted"
        - $ref: "#/components/parameters/probes"
      responses:
        "200":
          description: The records.
          headers:
            Benchd-Cursor:
              required: true
              description: The next `after`.
              schema: {type: string}
            Benchd-Restarted:
              description: The cursor was from a store that was wiped, restored or replaced, so the export starts from the beginning.
              schema: {const: "true"}
            Benchd-Gap:
              description: Retention has dropped some of the records that came after the cursor.
              schema: {const: "true"}
          content:
            application/x-ndjson:
              schema: {$ref: "#/components/schemas/Record"}
            text/csv: {}
            application/vnd.msgpack: {}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/rollups:
    get:
      operationId: rollups
      summary: One metric over time
      parameters:
        - {name: metric, in: query, required: true, schema: {type: string}}
        - $ref: "#/components/parameters/group_by"
        - $ref: "#/components/parameters/granularity"
        - name: stats
          in: query
          description: >
            Separated by commas, of mean, min, max, count, sum, last, geomean, stddev, p50, p90, p95,
            p99, attainment and attainment_at_clock.
          schema: {type: string, default: "mean,min,max,count"}
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/tainted"
        - $ref: "#/components/parameters/probes"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: The answer, as JSON or as a table.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Rollups"}
            text/csv: {}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/facets:
    get:
      operationId: facets
      summary: The values of each key, counted under the filters on every other key
      parameters:
        - {name: keys, in: query, schema: {type: string}, description: "Only these facets, separated by commas, even if they have one value."}
        - {name: within, in: query, schema: {$ref: "#/components/schemas/Texts"}, description: "As `where`, but other records are left out altogether."}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100000, default: 1000}, description: The most values of one facet.}
        - $ref: "#/components/parameters/metric"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/tainted"
        - $ref: "#/components/parameters/probes"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: The answer, as JSON or as a table.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Facets"}
            text/csv: {}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/trends:
    get:
      operationId: trends
      summary: The latest and the previous point of each group and metric
      description: Here the granularity `auto` means `day`.
      parameters:
        - $ref: "#/components/parameters/group_by"
        - $ref: "#/components/parameters/granularity"
        - $ref: "#/components/parameters/metric"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/tainted"
        - $ref: "#/components/parameters/probes"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: The answer, as JSON or as a table.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Trends"}
            text/csv: {}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/changes:
    get:
      operationId: changes
      summary: Lasting changes of level with their causes, the newest first
      description: The filter picks among the findings of the whole store. Records from `to` on are not read.
      parameters:
        - $ref: "#/components/parameters/change_verdict"
        - $ref: "#/components/parameters/cause"
        - $ref: "#/components/parameters/confirmed"
        - $ref: "#/components/parameters/change_status"
        - {name: incident, in: query, schema: {type: string}, description: "Only those of the incident with this id or alias."}
        - $ref: "#/components/parameters/metric"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/tainted"
        - $ref: "#/components/parameters/probes"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: The answer, as JSON or as a table.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Changes"}
            text/csv: {}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/incidents:
    get:
      operationId: incidents
      summary: Changes grouped by their cause, the newest first
      description: The filter picks among the findings of the whole store. Records from `to` on are not read.
      parameters:
        - $ref: "#/components/parameters/change_verdict"
        - $ref: "#/components/parameters/cause"
        - $ref: "#/components/parameters/confirmed"
        - $ref: "#/components/parameters/change_status"
        - {name: order, in: query, schema: {enum: [newest, priority], default: newest}, description: "Which come first."}
        - {name: id, in: query, schema: {type: string}, description: "Only the incident with this id or alias, with its `aliases`."}
        - $ref: "#/components/parameters/metric"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/tainted"
        - $ref: "#/components/parameters/probes"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: The answer, as JSON or as a table.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Incidents"}
            text/csv: {}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/stragglers:
    get:
      operationId: stragglers
      summary: GPUs that are steadily slower than others of their model, the slowest first
      description: Without `from`, over the 30 days up to the newest result.
      parameters:
        - {name: all, in: query, schema: {type: boolean, default: false}, description: "Every GPU that has a peer."}
        - $ref: "#/components/parameters/metric"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/tainted"
        - $ref: "#/components/parameters/probes"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: The answer, as JSON or as a table.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Stragglers"}
            text/csv: {}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/metrics:
    get:
      operationId: metrics
      summary: The metrics that have points
      parameters:
        - $ref: "#/components/parameters/metric"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/tainted"
        - $ref: "#/components/parameters/probes"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: The answer, as JSON or as a table.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Metrics"}
            text/csv: {}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/commits:
    get:
      operationId: commits
      summary: The branches and commits that have records, the latest commit first
      parameters:
        - $ref: "#/components/parameters/metric"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/tainted"
        - $ref: "#/components/parameters/probes"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: The answer, as JSON or as a table.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Commits"}
            text/csv: {}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/compare:
    get:
      operationId: compare
      summary: A verdict for each case and metric, the worst first
      description: A side with no results is a 404.
      parameters:
        - $ref: "#/components/parameters/base"
        - $ref: "#/components/parameters/new"
        - $ref: "#/components/parameters/ignore"
        - $ref: "#/components/parameters/threshold"
        - {name: verdict, in: query, schema: {type: string}, description: "Only rows with these verdicts, separated by commas. The summary counts all."}
        - $ref: "#/components/parameters/metric"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/tainted"
        - $ref: "#/components/parameters/probes"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: The answer, as JSON or as a table.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Comparison"}
            text/csv: {}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/noise:
    get:
      operationId: noise
      summary: The noisiest series first, with the smallest change that each can show
      parameters:
        - $ref: "#/components/parameters/threshold"
        - $ref: "#/components/parameters/metric"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/tainted"
        - $ref: "#/components/parameters/probes"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: The answer, as JSON or as a table.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Noise"}
            text/csv: {}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/summary:
    get:
      operationId: summary
      summary: Each suite's figures on two sides, and with a granularity over time
      parameters:
        - $ref: "#/components/parameters/base"
        - $ref: "#/components/parameters/new"
        - $ref: "#/components/parameters/ignore"
        - $ref: "#/components/parameters/threshold"
        - {name: group_by, in: query, schema: {type: string, default: "suite,backend"}, description: "Labels or dimensions, separated by commas."}
        - $ref: "#/components/parameters/granularity"
        - $ref: "#/components/parameters/metric"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/tainted"
        - $ref: "#/components/parameters/probes"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: The answer, as JSON or as a table.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Summary"}
            text/csv: {}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/sol:
    get:
      operationId: sol
      summary: The newest result of each series against its speed-of-light target
      parameters:
        - {name: runs, in: query, schema: {type: string}, description: "Run ids, separated by commas. Each gets its own rows and curves."}
        - $ref: "#/components/parameters/metric"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/tainted"
        - $ref: "#/components/parameters/probes"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: The answer, as JSON or as a table.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Sol"}
            text/csv: {}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/records:
    get:
      operationId: records
      summary: The newest matching records, each with its run's id
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100000, default: 100}}
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/metric"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/tainted"
        - $ref: "#/components/parameters/probes"
      responses:
        "200":
          description: A page of the newest 100,000.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [records, total, next]
                properties:
                  records: {type: array, items: {$ref: "#/components/schemas/Record"}}
                  total: {type: integer, description: "Records that match."}
                  next: {type: [string, "null"], description: "The `after` of the next page."}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/runs:
    get:
      operationId: runs
      summary: The runs that have matching records, the newest first
      parameters:
        - {name: excluded, in: query, schema: {enum: [include, exclude], default: include}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 100}}
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/metric"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/tainted"
        - $ref: "#/components/parameters/probes"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: The answer, as JSON or as a table.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Runs"}
            text/csv: {}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/runs/{id}:
    get:
      operationId: run
      summary: One run with its report and records
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100000, default: 10000}, description: The most records.}
      responses:
        "200":
          description: The members of the run's report, such as its command and log, stand beside these.
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/Run"
                  - required: [records]
                    properties:
                      records: {type: array, items: {$ref: "#/components/schemas/Record"}}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/hosts:
    get:
      operationId: hosts
      summary: What each host's records show, and what its agent last said of itself
      parameters:
        - $ref: "#/components/parameters/metric"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/tainted"
        - $ref: "#/components/parameters/probes"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: The answer, as JSON or as a table.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Hosts"}
            text/csv: {}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: sendHeartbeat
      summary: Take an agent's status
      parameters:
        - $ref: "#/components/parameters/receipt"
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [host], properties: {host: {type: string}}}
      responses:
        "200":
          description: The status is on disk. `excluded_runs` has the host's last 200 excluded runs, for its investigations.
          content:
            application/json:
              schema: {type: object, required: [host, excluded_runs], properties: {host: {type: string}, excluded_runs: {$ref: "#/components/schemas/Texts"}}}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/investigations:
    post:
      operationId: claimInvestigation
      summary: Take, renew or end the claim to investigate a suite on a model of hardware
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [host, suite, seconds]
              properties:
                host: {type: string}
                suite: {type: string}
                branch: {type: string}
                hardware: {type: string}
                seconds: {type: number, minimum: 0, description: "Until it expires, an hour at most. 0 ends it."}
                until_run: {type: string, description: It also ends when this run of the host has arrived.}
      responses:
        "200":
          description: Who holds the claim, and what other hosts of that model have proved in 30 days.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [granted, host, expires, proofs]
                properties:
                  granted: {type: boolean}
                  host: {type: string}
                  expires: {$ref: "#/components/schemas/Time"}
                  proofs: {type: array, items: {type: object}, description: For agents.}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/status:
    get:
      operationId: status
      summary: The state of the store and of its daemon
      responses:
        "200":
          description: An agent adds its suites and devices.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Status"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/deletions:
    post:
      operationId: delete
      summary: Delete a run or a host's records for good; needs the admin scope
      parameters:
        - {name: run, in: query, schema: {type: string}}
        - {name: host, in: query, schema: {type: string}}
      responses:
        "200":
          description: How many records were deleted.
          content:
            application/json:
              schema: {type: object, required: [deleted], properties: {deleted: {type: integer}}}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/alerts:
    get:
      operationId: alerts
      summary: Recent open incidents, failing suites, overdue runs, bad GPUs and broken budgets, as they are now
      parameters:
        - {name: kind, in: query, schema: {type: string}, description: "Some of incident, failing, overdue, health and budget, separated by commas. Without incident and health the answer is quick."}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: Muted and acknowledged ones are included.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Alerts"}
            text/csv: {}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/overview:
    get:
      operationId: overview
      summary: How each suite stands on each host, by the rules of alerts
      parameters:
        - {name: to, in: query, schema: {type: string}, description: "The end of the 24 hours. Alerts from then on are left out."}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100000, default: 50}, description: "The most hosts, and the most alerts, to list. The counts cover all."}
      responses:
        "200":
          description: The worst hosts first.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Overview"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/overview/branches:
    get:
      operationId: overviewBranches
      summary: The overview's `branches` and `other_branches` alone, without its search for alerts
      responses:
        "200":
          description: The branches that raise alerts, and the number of the others.
          content:
            application/json:
              schema: {type: object, required: [branches, other_branches], properties: {branches: {$ref: "#/components/schemas/Texts"}, other_branches: {type: integer}}}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/overview/performance:
    get:
      operationId: overviewPerformance
      summary: Each suite's summary for the 30 days up to the newest result, on the branches that raise alerts
      parameters:
        - {name: to, in: query, schema: {type: string}, description: The end of the range.}
      responses:
        "200":
          description: The series of a summary by suite and day. A small fleet's first two days get shorter buckets.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [granularity, series]
                properties:
                  granularity: {type: string}
                  series: {type: array, items: {$ref: "#/components/schemas/SummarySeries"}}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/overview/changes:
    get:
      operationId: overviewChanges
      summary: The largest changes at each suite's latest commit, on the branches that raise alerts
      parameters:
        - {name: to, in: query, schema: {type: string}, description: Results from then on are left out.}
      responses:
        "200":
          description: The top of a comparison with the default sides. A wide fleet is compared cohort by cohort.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [base_commits, new_commits, unmatched_hardware, compared, too_noisy, rows]
                properties:
                  base_commits: {$ref: "#/components/schemas/Texts"}
                  new_commits: {$ref: "#/components/schemas/Texts"}
                  unmatched_hardware: {$ref: "#/components/schemas/UnmatchedHardware"}
                  compared: {type: integer, description: "Values that are untainted on both sides."}
                  too_noisy: {type: integer, description: "Values past the threshold but within their noise."}
                  rows:
                    description: The five largest regressions, and then the five largest other changes. A benchmark has one row for each verdict, where it moved most.
                    type: array
                    items:
                      type: object
                      additionalProperties: false
                      required: [labels, metric, unit, direction, base, new, change_pct, verdict, new_run]
                      properties:
                        labels: {$ref: "#/components/schemas/Labels"}
                        metric: {type: string}
                        unit: {type: [string, "null"]}
                        direction: {$ref: "#/components/schemas/Direction"}
                        base: {type: number}
                        new: {type: number}
                        change_pct: {type: [number, "null"]}
                        verdict: {enum: [regressed, improved, changed]}
                        new_run: {type: string}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/acknowledgements/{id}:
    post:
      operationId: acknowledge
      summary: Acknowledge an incident; needs the write scope, not tied to a host
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
        - {name: note, in: query, schema: {type: string, maxLength: 1000}, description: Why.}
      responses:
        "200":
          description: The acknowledgement.
          content:
            application/json:
              schema: {type: object, required: [acknowledged], properties: {acknowledged: {$ref: "#/components/schemas/Acknowledgement"}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: unacknowledge
      summary: Take an acknowledgement back
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The incident is not acknowledged.
          content:
            application/json:
              schema: {type: object, required: [acknowledged], properties: {acknowledged: {type: "null"}}}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/health:
    get:
      operationId: health
      summary: Each GPU's health, from its agent's watch and from its results
      parameters:
        - {name: host, in: query, schema: {type: string}, description: Only this one.}
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: The hosts by name, and the worst of their verdicts.
          content:
            application/json:
              schema:
                type: object
                required: [verdict, hosts]
                properties:
                  verdict: {$ref: "#/components/schemas/HealthVerdict"}
                  hosts:
                    type: array
                    items:
                      allOf: [{$ref: "#/components/schemas/Health"}]
                      required: [host, date]
                      properties:
                        host: {type: string}
                        date: {$ref: "#/components/schemas/Time", description: "Of its last heartbeat, or else of its newest result."}
            text/csv: {}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/fabric:
    get:
      operationId: fabric
      summary: The latest answers of benchd fabric
      parameters:
        - {name: host, in: query, schema: {type: string}, description: Only those of this login node.}
        - {name: suite, in: query, schema: {type: string}, description: Only those of this suite.}
        - {name: limit, in: query, schema: {type: integer, default: 20, maximum: 100}}
      responses:
        "200":
          description: Newest first.
          content:
            application/json:
              schema: {type: object, required: [checks], properties: {checks: {type: array, items: {$ref: "#/components/schemas/FabricCheck"}}}}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/drains:
    get:
      operationId: drains
      summary: The hosts that have leave to be out of service
      responses:
        "200":
          description: Oldest first.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Drains"}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: drain
      summary: Ask for that leave, as an agent does before its on_fault
      parameters:
        - {name: host, in: query, required: true, schema: {type: string}}
      responses:
        "200":
          description: The host has it. At the limit the answer is 409, and for a host without an agent 404.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Drains"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: undrain
      summary: Give the leave back
      parameters:
        - {name: host, in: query, required: true, schema: {type: string}}
      responses:
        "200":
          description: Those that are left.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Drains"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/mutes:
    get:
      operationId: mutes
      summary: The mutes in force
      parameters:
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: Oldest first.
          content:
            application/json:
              schema: {type: object, required: [mutes], properties: {mutes: {type: array, items: {$ref: "#/components/schemas/Mute"}}}}
            text/csv: {}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: mute
      summary: Mute hosts or series; needs the write scope, not tied to a host
      parameters:
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/metric"
        - {name: incident, in: query, schema: {type: string}, description: "The id of one incident, in place of where and metric."}
        - {name: until, in: query, required: true, schema: {type: string}, description: "A time, a date, which it includes, or a duration such as 7d."}
        - {name: note, in: query, schema: {type: string, maxLength: 1000}, description: Why.}
      responses:
        "200":
          description: The new mute. One that would match nothing is refused with 404.
          content:
            application/json:
              schema: {type: object, required: [mute], properties: {mute: {$ref: "#/components/schemas/Mute"}}}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/mutes/{id}:
    delete:
      operationId: unmute
      summary: End a mute early
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The mute as it was.
          content:
            application/json:
              schema: {type: object, required: [mute], properties: {mute: {$ref: "#/components/schemas/Mute"}}}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/curation:
    get:
      operationId: curation
      summary: Exclusions, renames and annotations
      parameters:
        - {name: action, in: query, schema: {type: array, items: {enum: [exclude, rename, annotate]}}}
        - {name: undone, in: query, schema: {enum: [include, exclude], default: exclude}}
        - {name: where, in: query, schema: {$ref: "#/components/schemas/Texts"}, description: "A chart's filter. Leaves out the annotations whose labels it rules out."}
        - {name: from, in: query, schema: {type: string}, description: Leaves out the annotations of earlier dates.}
        - {name: to, in: query, schema: {type: string}, description: Leaves out those from this date on.}
      responses:
        "200":
          description: Oldest first.
          content:
            application/json:
              schema: {type: object, required: [entries], properties: {entries: {type: array, items: {$ref: "#/components/schemas/CurationEntry"}}}}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/curation/{id}:
    delete:
      operationId: undo
      summary: Undo an entry; needs the write scope, not tied to a host
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
        - $ref: "#/components/parameters/note"
        - $ref: "#/components/parameters/by"
      responses:
        "200":
          description: The entry, which is undone.
          content:
            application/json:
              schema: {type: object, required: [entry], properties: {entry: {$ref: "#/components/schemas/CurationEntry"}}}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/exclusions:
    post:
      operationId: exclude
      summary: Leave a run out of the answers; needs the write scope, not tied to a host
      parameters:
        - {name: run, in: query, required: true, schema: {type: string}}
        - $ref: "#/components/parameters/note"
        - $ref: "#/components/parameters/by"
      responses:
        "200":
          description: The entry, and how many records the run has. A run that is excluded already keeps its entry.
          content:
            application/json:
              schema: {type: object, required: [entry, records], properties: {entry: {$ref: "#/components/schemas/CurationEntry"}, records: {type: integer}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: include
      summary: Bring an excluded run back; needs the write scope, not tied to a host
      parameters:
        - {name: run, in: query, required: true, schema: {type: string}}
        - $ref: "#/components/parameters/note"
        - $ref: "#/components/parameters/by"
      responses:
        "200":
          description: The entry, which is undone. It is 404 if the run is not excluded.
          content:
            application/json:
              schema: {type: object, required: [entry], properties: {entry: {$ref: "#/components/schemas/CurationEntry"}}}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/renames:
    post:
      operationId: rename
      summary: Show cases under other labels; needs the write scope, not tied to a host
      parameters:
        - {name: where, in: query, required: true, schema: {$ref: "#/components/schemas/Texts"}, description: "key=value, each of which the cases have. An empty value is a missing label."}
        - {name: set, in: query, required: true, schema: {$ref: "#/components/schemas/Texts"}, description: "key=value, each of which they get. An empty value removes the label."}
        - $ref: "#/components/parameters/note"
        - $ref: "#/components/parameters/by"
      responses:
        "200":
          description: The entry, and how many cases it renames. One that would match nothing is refused with 404.
          content:
            application/json:
              schema: {type: object, required: [entry, cases], properties: {entry: {$ref: "#/components/schemas/CurationEntry"}, cases: {type: integer}}}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/annotations:
    post:
      operationId: annotate
      summary: Put a note on the charts; needs the write scope, not tied to a host
      parameters:
        - {name: note, in: query, required: true, schema: {type: string, maxLength: 1000}, description: What happened.}
        - {name: date, in: query, schema: {type: string}, description: "ISO 8601, Unix milliseconds or -7d. By default now."}
        - {name: where, in: query, schema: {$ref: "#/components/schemas/Texts"}, description: "key=value. Only for cases that have each."}
        - $ref: "#/components/parameters/by"
      responses:
        "200":
          description: The entry. An equal one is not made twice.
          content:
            application/json:
              schema: {type: object, required: [entry], properties: {entry: {$ref: "#/components/schemas/CurationEntry"}}}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/requests:
    get:
      operationId: requests
      summary: The requests that wait or run, and the 500 that ended last
      parameters:
        - {name: suite, in: query, schema: {type: string}}
        - {name: state, in: query, schema: {type: array, items: {$ref: "#/components/schemas/RequestState"}}}
      responses:
        "200":
          description: Newest first. Their `result` and `exit_status` are null.
          content:
            application/json:
              schema: {type: object, required: [requests], properties: {requests: {type: array, items: {$ref: "#/components/schemas/Request"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: makeRequest
      summary: Ask the fleet to run a suite; needs the run scope
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Question"}
      responses:
        "200":
          description: The new request. It is 404 if no known host offers the suite, and 429 if too many wait.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Request"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/requests/{id}:
    get:
      operationId: request
      summary: One request with its answer; needs the read scope, or the token that made it
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The request.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Request"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: cancelRequest
      summary: Cancel a request; needs the token that made it, or the admin scope
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The cancelled request. It is 409 if it has ended in another way.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Request"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/claims:
    post:
      operationId: claim
      summary: For a free agent; waits up to 50 seconds for a request that fits its offers
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [host, offers], properties: {host: {type: string}, offers: {$ref: "#/components/schemas/Offers"}}}
      responses:
        "200":
          description: The request that is now this host's, or an `id` that is null.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/RequestClaim"}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/claims/{id}:
    post:
      operationId: reportOnClaim
      summary: For an agent; reports on the request that it holds under this claim
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/RequestReport"}
      responses:
        "200":
          description: Whether the claim still held. If not, the report counts for nothing and the agent stops the job.
          content:
            application/json:
              schema: {type: object, required: [held], properties: {held: {type: boolean}}}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/webhooks:
    get:
      operationId: webhooks
      summary: The configured webhooks and how delivery to them goes
      parameters:
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: Never their URLs.
          content:
            application/json:
              schema: {type: object, required: [webhooks], properties: {webhooks: {type: array, items: {$ref: "#/components/schemas/Webhook"}}}}
            text/csv: {}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/webhooks/test:
    post:
      operationId: testWebhooks
      summary: Send each webhook a test message; needs the admin scope
      parameters:
        - {name: webhook, in: query, schema: {type: string}, description: The name of one webhook.}
      responses:
        "200":
          description: What became of each message.
          content:
            application/json:
              schema: {type: object, required: [webhooks], properties: {webhooks: {type: array, items: {$ref: "#/components/schemas/WebhookTest"}}}}
        default: {$ref: "#/components/responses/Error"}

  /api/v1/digest:
    get:
      operationId: digest
      summary: The digest as it would be now; nothing is sent
      parameters:
        - {name: webhook, in: query, schema: {type: string}, description: The name of one webhook.}
      responses:
        "200":
          description: Its text, and the body that the webhook would get.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Digest"}
        default: {$ref: "#/components/responses/Error"}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: Needed once the aggregator has any token.}

  parameters:
    metric: {name: metric, in: query, schema: {type: string}, description: Only this metric.}
    where:
      name: where
      in: query
      description: >
        key=value. One key's values are ORed and keys are ANDed. key!=value excludes, and key=
        wants the label missing.
      schema: {$ref: "#/components/schemas/Texts"}
    from: {name: from, in: query, schema: {type: string}, description: "ISO 8601, Unix milliseconds or -7d. Inclusive."}
    to: {name: to, in: query, schema: {type: string}, description: Exclusive; a bare date includes its day.}
    tainted: {name: tainted, in: query, schema: {enum: [include, exclude], default: include}}
    probes:
      name: probes
      in: query
      description: Included by default only in export, runs and hosts, or where the filter names a run or a kind of run.
      schema: {enum: [include, exclude]}
    group_by: {name: group_by, in: query, schema: {type: string}, description: "Keys, separated by commas. Left out, every series by itself; empty, all together."}
    granularity:
      name: granularity
      in: query
      description: Calendar buckets in UTC. Weeks start on Monday.
      schema: {$ref: "#/components/schemas/Granularity"}
    format: {name: format, in: query, schema: {enum: [json, csv], default: json}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100000}, description: "The most rows. By default 10,000 as JSON, and all as CSV."}
    after: {name: after, in: query, schema: {type: string}, description: The `next` of the page before.}
    base: {name: base, in: query, schema: {type: string}, description: "A commit or its prefix, a branch, `default` for the default branch, a run id, or key=value,key=value. By default the fork point on the default branch, or the commit before the new one."}
    new: {name: new, in: query, schema: {type: string}, description: As `base`. By default each suite's latest commit.}
    ignore: {name: ignore, in: query, schema: {type: string}, description: "Further labels that matching cases may differ in, separated by commas."}
    threshold: {name: threshold, in: query, schema: {type: string}, description: "A percentage, in place of the configured ones."}
    change_verdict: {name: verdict, in: query, schema: {type: string}, description: "Only these of regressed, improved, changed and inconclusive, separated by commas."}
    cause: {name: cause, in: query, schema: {type: string}, description: "Only these causes, separated by commas."}
    confirmed: {name: confirmed, in: query, schema: {type: boolean}, description: "Only the confirmed, or only the suspected."}
    change_status: {name: status, in: query, schema: {enum: [open, undone]}, description: "Only what still stands, or what came back."}
    note: {name: note, in: query, schema: {type: string, maxLength: 1000}, description: Why.}
    by: {name: by, in: query, schema: {type: string}, description: "Who. Where there are tokens, the token's name counts instead."}
    receipt: {name: receipt, in: query, schema: {type: string}, description: From an earlier acknowledgement. A store that has lost what it covered answers 409.}

  responses:
    Health:
      description: The daemon is up.
      content:
        application/json:
          schema:
            type: object
            required: [status, version]
            properties:
              status: {const: ok}
              version: {type: string}
              api: {type: string}
    Error:
      description: >
        400 bad input; 403 another host or origin; 404 no such thing; 405 another method; 409 a stale
        receipt; 413 too large a request; 415 a newer format; 421 a daemon's request to itself;
        422 too large an answer, with advice; 500 damaged data; 503 try again.
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error: {type: string, description: What is wrong and where.}

  schemas:
    Texts: {type: array, items: {type: string}}
    Integers: {type: array, items: {type: integer}}
    Numbers: {type: array, items: {type: [number, "null"]}}
    Labels: {type: object, additionalProperties: {type: string}}
    Time: {type: [string, "null"], format: date-time}
    Direction: {enum: [lower, higher, null], description: Which way is better.}
    Granularity: {enum: [raw, minute, hour, day, week, month, year, auto]}
    Outcome:
      type: object
      required: [status]
      properties:
        status: {type: string, examples: [ok, failed, timeout, invalid, skipped]}
        reason: {type: string}

    Record:
      type: object
      description: One case measured once. Its other members are its labels.
      additionalProperties: {type: string}
      required: [date, metrics, outcome]
      properties:
        date: {$ref: "#/components/schemas/Time"}
        metrics: {type: object, additionalProperties: {type: number}}
        units: {$ref: "#/components/schemas/Labels"}
        directions: {type: object, additionalProperties: {$ref: "#/components/schemas/Direction"}}
        samples: {type: object, additionalProperties: {$ref: "#/components/schemas/Numbers"}}
        targets: {type: object}
        outcome: {$ref: "#/components/schemas/Outcome"}
        conditions: {type: object}
        passes: {type: array}
        run: {type: object}

    UnmatchedKeys:
      description: The keys of `group_by` that no selected result has. Left out if there are none.
      type: array
      items: {type: string}

    Rollups:
      type: object
      additionalProperties: false
      required: [metric, granularity, series]
      properties:
        metric: {type: string}
        granularity: {$ref: "#/components/schemas/Granularity"}
        unmatched_group_by: {$ref: "#/components/schemas/UnmatchedKeys"}
        series: {type: array, items: {$ref: "#/components/schemas/RollupSeries"}}

    RollupSeries:
      type: object
      additionalProperties: false
      required: [labels, name, unit, direction, t]
      properties:
        labels: {$ref: "#/components/schemas/Labels"}
        name: {type: string}
        unit: {type: [string, "null"]}
        direction: {$ref: "#/components/schemas/Direction"}
        t: {$ref: "#/components/schemas/Integers", description: "The start of each bucket, in Unix milliseconds."}
        mean: {$ref: "#/components/schemas/Numbers"}
        min: {$ref: "#/components/schemas/Numbers"}
        max: {$ref: "#/components/schemas/Numbers"}
        count: {$ref: "#/components/schemas/Numbers"}
        sum: {$ref: "#/components/schemas/Numbers"}
        last: {$ref: "#/components/schemas/Numbers"}
        geomean: {$ref: "#/components/schemas/Numbers"}
        stddev: {$ref: "#/components/schemas/Numbers"}
        p50: {$ref: "#/components/schemas/Numbers"}
        p90: {$ref: "#/components/schemas/Numbers"}
        p95: {$ref: "#/components/schemas/Numbers"}
        p99: {$ref: "#/components/schemas/Numbers"}
        attainment: {$ref: "#/components/schemas/Numbers"}
        attainment_at_clock: {$ref: "#/components/schemas/Numbers"}
        tainted: {$ref: "#/components/schemas/Integers", description: "Points in each bucket; left out if there are none."}
        run: {$ref: "#/components/schemas/Texts", description: "At raw granularity."}
        commit: {type: array, items: {type: [string, "null"]}, description: "At raw granularity."}

    Facets:
      type: object
      additionalProperties: false
      required: [facets, records, total_records, first_date, last_date, blocked_by]
      properties:
        facets: {type: array, items: {$ref: "#/components/schemas/Facet"}}
        records: {type: integer, description: "That pass every filter."}
        total_records: {type: integer, description: "With no filter but `within`."}
        first_date: {$ref: "#/components/schemas/Time"}
        last_date: {$ref: "#/components/schemas/Time"}
        blocked_by: {type: array, items: {$ref: "#/components/schemas/Blocker"}, description: "Every active filter, when nothing matches."}

    Facet:
      type: object
      additionalProperties: false
      required: [key, label, values, all_count, selected_count, omitted]
      properties:
        key: {type: string}
        label: {type: string}
        values: {type: array, items: {$ref: "#/components/schemas/FacetValue"}}
        all_count: {type: integer, description: "Records that pass every other filter."}
        selected_count: {type: integer, description: "Values that are selected."}
        omitted: {type: integer, description: "Values past the limit."}

    FacetValue:
      type: object
      additionalProperties: false
      required: [value, count, label, selected]
      properties:
        value: {type: string, description: "Empty for a missing label."}
        count: {type: integer}
        label: {type: string, description: "For display only."}
        selected: {type: boolean}

    Blocker:
      type: object
      additionalProperties: false
      required: [parameter, key, text, records_without]
      properties:
        parameter: {enum: [dates, metric, where, tainted]}
        key: {type: [string, "null"]}
        text: {type: string}
        records_without: {type: integer, description: "That would match without this filter."}

    Trends:
      type: object
      additionalProperties: false
      required: [granularity, rows, total, next]
      properties:
        granularity: {$ref: "#/components/schemas/Granularity"}
        unmatched_group_by: {$ref: "#/components/schemas/UnmatchedKeys"}
        rows: {type: array, items: {$ref: "#/components/schemas/Trend"}}
        total: {type: integer, description: "Rows on all pages."}
        next: {type: [string, "null"], description: "The `after` of the next page."}

    Trend:
      type: object
      additionalProperties: false
      required: [labels, name, metric, unit, direction, latest, previous, change_pct, latest_date, previous_date, latest_commits, previous_commits, tainted, left_out]
      properties:
        labels: {$ref: "#/components/schemas/Labels"}
        name: {type: string}
        metric: {type: string}
        unit: {type: [string, "null"]}
        direction: {$ref: "#/components/schemas/Direction"}
        latest: {type: number}
        previous: {type: [number, "null"]}
        change_pct: {type: [number, "null"]}
        latest_date: {$ref: "#/components/schemas/Time"}
        previous_date: {$ref: "#/components/schemas/Time"}
        latest_commits: {$ref: "#/components/schemas/Texts"}
        previous_commits: {$ref: "#/components/schemas/Texts"}
        left_out: {type: integer, description: "Series of the group that are in only one of the two buckets."}
        tainted: {type: boolean}

    Changes:
      type: object
      additionalProperties: false
      required: [changes, summary, total, next]
      properties:
        changes: {type: array, items: {$ref: "#/components/schemas/Change"}}
        summary: {$ref: "#/components/schemas/ChangesSummary"}
        total: {type: integer, description: "Rows on all pages."}
        next: {type: [string, "null"], description: "The `after` of the next page."}

    ChangesSummary:
      type: object
      additionalProperties: false
      required: [result, series, judged, open_regressions]
      properties:
        result: {enum: [regressed, fine, too_little_data]}
        series: {type: integer}
        judged: {type: integer, description: "Series with enough points."}
        open_regressions: {type: integer}

    Change:
      type: object
      additionalProperties: false
      required: [labels, name, metric, unit, direction, date_before, before, after, verdict, confirmed, status, undone_date, cause, evidence, t, date, change_pct, commit_before, commit_after, kind, end_date, rate_pct_per_day, tainted, incident]
      properties:
        labels: {$ref: "#/components/schemas/Labels"}
        name: {type: string}
        metric: {type: string}
        unit: {type: [string, "null"]}
        direction: {$ref: "#/components/schemas/Direction"}
        date_before: {$ref: "#/components/schemas/Time"}
        before: {type: [number, "null"]}
        after: {type: number}
        verdict: {enum: [regressed, improved, changed, inconclusive]}
        confirmed: {type: boolean}
        status: {enum: [open, undone]}
        undone_date: {$ref: "#/components/schemas/Time"}
        cause: {enum: [commit, environment, throttling, device, unknown]}
        evidence: {type: string}
        t: {type: integer, description: "The first point after it, in Unix milliseconds."}
        date: {$ref: "#/components/schemas/Time"}
        change_pct: {type: [number, "null"]}
        commit_before: {type: [string, "null"]}
        commit_after: {type: [string, "null"]}
        kind: {enum: [step, drift, taint]}
        end_date: {$ref: "#/components/schemas/Time", description: "The last point of a drift, whose first is at `date`. Null for other kinds."}
        rate_pct_per_day: {type: [number, "null"], description: "Of a drift, compounded."}
        tainted: {type: boolean, description: "Not a change of level: the results keep being tainted."}
        incident: {type: [string, "null"], description: "Null for a suspicion that chance explains as well."}

    Incidents:
      type: object
      additionalProperties: false
      required: [incidents, summary, total, next]
      properties:
        incidents: {type: array, items: {$ref: "#/components/schemas/Incident"}}
        summary: {$ref: "#/components/schemas/ChangesSummary"}
        total: {type: integer, description: "Rows on all pages."}
        next: {type: [string, "null"], description: "The `after` of the next page."}

    Incident:
      type: object
      additionalProperties: false
      required: [id, title, verdict, confirmed, status, undone_date, cause, evidence, t, date, change_pct, commit_before, commit_after, last_date, worst_pct, kind, end_date, rate_pct_per_day, priority, repo, environment, hosts, devices, suites, series, acknowledged, muted, changes, proof]
      properties:
        id: {type: string}
        aliases: {$ref: "#/components/schemas/Texts"}
        proof: {oneOf: [{type: "null"}, {$ref: "#/components/schemas/Proof"}]}
        title: {type: string}
        verdict: {enum: [regressed, improved, changed, inconclusive]}
        confirmed: {type: boolean}
        status: {enum: [open, undone]}
        undone_date: {$ref: "#/components/schemas/Time"}
        cause: {enum: [commit, environment, throttling, device, unknown]}
        evidence: {type: string}
        t: {type: integer, description: "The first point after it, in Unix milliseconds."}
        date: {$ref: "#/components/schemas/Time"}
        change_pct: {type: [number, "null"]}
        commit_before: {type: [string, "null"]}
        commit_after: {type: [string, "null"]}
        last_date: {$ref: "#/components/schemas/Time"}
        worst_pct: {type: [number, "null"]}
        kind: {enum: [step, drift, taint], description: "This and the next two are of its change of median size."}
        end_date: {$ref: "#/components/schemas/Time"}
        rate_pct_per_day: {type: [number, "null"]}
        priority: {type: number, description: "From 0 up. It grows with the size, the certainty and the number of series."}
        repo: {type: [string, "null"]}
        environment: {type: array, items: {$ref: "#/components/schemas/Shift"}}
        hosts: {$ref: "#/components/schemas/Texts"}
        devices: {$ref: "#/components/schemas/Texts"}
        suites: {$ref: "#/components/schemas/Texts"}
        series: {type: integer}
        acknowledged: {oneOf: [{type: "null"}, {$ref: "#/components/schemas/Acknowledgement"}]}
        muted: {oneOf: [{type: "null"}, {$ref: "#/components/schemas/Mute"}]}
        changes: {type: array, items: {$ref: "#/components/schemas/Change"}}

    Proof:
      type: object
      description: What an experiment showed. Its size is that of its worst series.
      additionalProperties: false
      required: [id, result, commit, subject, author, change_pct, interval_pct, host, by, date, range, revert, environment, series, steps, runs, settles]
      properties:
        id: {type: string, description: The run that holds it.}
        result: {enum: [commit, environment, device, undecided, noise, undone, unproved], description: The last three make no incident.}
        commit: {type: [string, "null"]}
        subject: {type: [string, "null"]}
        author: {type: [string, "null"]}
        change_pct: {type: [number, "null"], description: Null for a case that fails.}
        interval_pct: {type: [array, "null"], items: {type: number}}
        host: {type: string}
        by: {type: string, description: "`investigation`, `bisect` or `ab`."}
        date: {$ref: "#/components/schemas/Time"}
        range:
          type: [object, "null"]
          description: What is left of an undecided search.
          properties: {good: {type: string}, bad: {type: string}, commits: {type: integer}, next: {enum: [pairs, search, none], description: What its agent does the next night.}}
        revert:
          type: [object, "null"]
          description: The commit that undid it.
          properties: {commit: {type: string}, subject: {type: [string, "null"]}, author: {type: [string, "null"]}}
        environment: {type: array, items: {$ref: "#/components/schemas/Shift"}}
        series: {type: array, items: {$ref: "#/components/schemas/ProvedSeries"}, description: "The worst five, or 200 in its run."}
        steps: {$ref: "#/components/schemas/Texts", description: "What was tried, in words."}
        runs: {$ref: "#/components/schemas/Texts", description: The ids of the trials that it rests on.}
        settles: {$ref: "#/components/schemas/Texts", description: The ids of earlier proofs that it replaces or undoes.}

    ProvedSeries:
      type: object
      additionalProperties: false
      required: [labels, metric, unit, direction, date, date_before, commit_before, commit_after, baseline, before, after, change_pct, interval_pct, failure]
      properties:
        labels: {type: object, additionalProperties: {type: string}}
        metric: {type: string}
        unit: {type: [string, "null"]}
        direction: {enum: [lower, higher]}
        date: {$ref: "#/components/schemas/Time", description: "Of its first bad result, which was of `commit_after`."}
        date_before: {$ref: "#/components/schemas/Time", description: "Of its last good result, which was of `commit_before`."}
        commit_before: {type: [string, "null"]}
        commit_after: {type: [string, "null"]}
        baseline: {type: [number, "null"], description: Its level until then.}
        before: {type: [number, "null"]}
        after: {type: [number, "null"]}
        change_pct: {type: [number, "null"]}
        interval_pct: {type: [array, "null"], items: {type: number}}
        failure: {type: [string, "null"], description: Why its case fails.}

    Shift:
      type: object
      additionalProperties: false
      required: [key, before, after]
      properties:
        key: {type: string}
        before: {type: string}
        after: {type: string}

    Stragglers:
      type: object
      additionalProperties: false
      required: [stragglers, summary, total, next]
      properties:
        stragglers: {type: array, items: {$ref: "#/components/schemas/Straggler"}}
        summary: {$ref: "#/components/schemas/StragglersSummary"}
        total: {type: integer, description: "Rows on all pages."}
        next: {type: [string, "null"], description: "The `after` of the next page."}

    StragglersSummary:
      type: object
      additionalProperties: false
      required: [result, compared, stragglers]
      properties:
        result: {enum: [stragglers, fine, too_little_data]}
        compared: {type: integer}
        stragglers: {type: integer}

    Straggler:
      type: object
      additionalProperties: false
      required: [host, device, hardware, straggler, slower_pct, worst_pct, series, slower_series, peers, evidence]
      properties:
        host: {type: [string, "null"]}
        device: {type: [string, "null"]}
        hardware: {type: string}
        straggler: {type: boolean}
        slower_pct: {type: number}
        worst_pct: {type: number}
        series: {type: integer}
        slower_series: {type: integer}
        peers: {type: integer}
        evidence: {type: string}

    Metrics:
      type: object
      additionalProperties: false
      required: [metrics, total, next]
      properties:
        metrics: {type: array, items: {$ref: "#/components/schemas/Metric"}}
        total: {type: integer, description: "Rows on all pages."}
        next: {type: [string, "null"], description: "The `after` of the next page."}

    Metric:
      type: object
      additionalProperties: false
      required: [metric, unit, direction, series, points, first_date, last_date]
      properties:
        metric: {type: string}
        unit: {type: [string, "null"]}
        direction: {$ref: "#/components/schemas/Direction"}
        series: {type: integer}
        points: {type: integer}
        first_date: {$ref: "#/components/schemas/Time"}
        last_date: {$ref: "#/components/schemas/Time"}

    Commits:
      type: object
      additionalProperties: false
      required: [branches, commits, total, next]
      properties:
        branches: {type: array, items: {$ref: "#/components/schemas/Branch"}}
        commits: {type: array, items: {$ref: "#/components/schemas/Commit"}}
        total: {type: integer, description: "Rows on all pages."}
        next: {type: [string, "null"], description: "The `after` of the next page."}

    Branch:
      type: object
      additionalProperties: false
      required: [branch, default, latest, commits, last_date]
      properties:
        branch: {type: string}
        default: {type: boolean, description: "It is the default branch of some suite."}
        latest: {type: [string, "null"]}
        commits: {type: integer}
        last_date: {$ref: "#/components/schemas/Time"}

    Commit:
      type: object
      additionalProperties: false
      required: [commit, branch, repo, commit_time, first_date, last_date, records, failures, tainted, probe, dropped]
      properties:
        commit: {type: string}
        branch: {type: [string, "null"]}
        repo: {type: [string, "null"]}
        commit_time: {$ref: "#/components/schemas/Time"}
        first_date: {$ref: "#/components/schemas/Time"}
        last_date: {$ref: "#/components/schemas/Time"}
        records: {type: integer}
        failures: {type: integer}
        tainted: {type: integer}
        probe: {type: boolean, description: "It has only probes."}
        dropped: {type: boolean, description: "A force-push took it off the branch."}

    Side:
      type: object
      additionalProperties: false
      required: [asked, selector, commits, records, first_date, last_date, mixed]
      properties:
        asked: {type: [string, "null"]}
        selector: {$ref: "#/components/schemas/Labels"}
        commits: {$ref: "#/components/schemas/Texts"}
        records: {type: integer}
        first_date: {$ref: "#/components/schemas/Time"}
        last_date: {$ref: "#/components/schemas/Time"}
        mixed:
          description: The keys of the environment that have several values among the side's good results.
          type: array
          items:
            type: object
            additionalProperties: false
            required: [key, values]
            properties:
              key: {enum: [driver, cuda, kernel]}
              values: {$ref: "#/components/schemas/Texts", description: The first 10.}

    UnmatchedHardware:
      description: Where the base ran a suite that the new side ran only on other hardware. Those results are left out.
      type: array
      items:
        type: object
        additionalProperties: false
        required: [suite, hardware]
        properties:
          suite: {type: [string, "null"]}
          hardware: {type: string}

    Comparison:
      type: object
      additionalProperties: false
      required: [base, new, ignored, unmatched_hardware, other_runs, summary, broken_budgets, inconclusive_cases, rows, total, next]
      properties:
        base: {$ref: "#/components/schemas/Side"}
        new: {$ref: "#/components/schemas/Side"}
        ignored: {$ref: "#/components/schemas/Texts", description: "Labels that matching cases may differ in."}
        unmatched_hardware: {$ref: "#/components/schemas/UnmatchedHardware"}
        other_runs: {type: integer, description: "Runs of the new side's cases at its commit that do not count."}
        summary: {$ref: "#/components/schemas/Verdicts"}
        broken_budgets:
          description: The first ten among the gated rows, whichever rows are asked for.
          type: array
          items:
            type: object
            additionalProperties: false
            required: [labels, metric, text]
            properties:
              labels: {$ref: "#/components/schemas/Labels"}
              metric: {type: string}
              text: {type: string}
        inconclusive_cases:
          description: The first ten, whichever rows are asked for.
          type: array
          items:
            type: object
            additionalProperties: false
            required: [labels, tainted]
            properties:
              labels: {$ref: "#/components/schemas/Labels"}
              tainted: {enum: [base, new]}
        rows: {type: array, items: {$ref: "#/components/schemas/ComparisonRow"}}
        total: {type: integer, description: "Rows on all pages."}
        next: {type: [string, "null"], description: "The `after` of the next page."}

    Noise:
      type: object
      additionalProperties: false
      required: [rows, total, next]
      properties:
        rows: {type: array, items: {$ref: "#/components/schemas/NoisySeries"}}
        total: {type: integer, description: "Rows on all pages."}
        next: {type: [string, "null"], description: "The `after` of the next page."}

    NoisySeries:
      type: object
      additionalProperties: false
      required: [labels, metric, unit, direction, latest, runs, noise_pct, smallest_change_pct]
      properties:
        labels: {$ref: "#/components/schemas/Labels"}
        metric: {type: string}
        unit: {type: [string, "null"]}
        direction: {$ref: "#/components/schemas/Direction"}
        latest: {type: number, description: "The value of its latest untainted run."}
        runs: {type: integer, description: "The runs that its noise is taken from."}
        noise_pct: {type: [number, "null"], description: "The size of its false moves, or the noise of its samples. Null with too few of both, or a latest value of 0."}
        smallest_change_pct: {type: [number, "null"], description: "No smaller change for the worse gets a verdict when all the series of this answer are compared."}

    Verdicts:
      type: object
      additionalProperties: false
      required: [result, now_failing, regressed, inconclusive, missing, too_noisy, changed, improved, fixed, added, unchanged, broken_budgets, not_gated, compared, geomean_change_pct, earlier_bases, oldest_base_age_s]
      properties:
        result: {enum: [fine, worse, too_little_data], description: "Goes by the gated rows. Never fine while one is inconclusive or breaks its budget."}
        now_failing: {type: integer}
        regressed: {type: integer}
        inconclusive: {type: integer}
        missing: {type: integer}
        too_noisy: {type: integer, description: "Rows past the threshold but within their noise. They do not make the result worse; `benchd ab` can settle them."}
        changed: {type: integer}
        improved: {type: integer}
        fixed: {type: integer}
        added: {type: integer}
        unchanged: {type: integer}
        broken_budgets: {type: integer, description: Among the gated rows.}
        not_gated: {type: object, additionalProperties: {type: integer}, description: "By verdict: the rows that a rule keeps out of the result."}
        compared: {type: integer, description: "Rows with an untainted value on both sides."}
        geomean_change_pct: {type: [number, "null"], description: "Above 0 is better."}
        earlier_bases: {type: integer, description: "Rows with a `base_commit`."}
        oldest_base_age_s: {type: [integer, "null"]}

    ComparisonRow:
      type: object
      additionalProperties: false
      required: [labels, metric, unit, direction, base, new, change_pct, verdict, matched, base_run, new_run, base_clock_mhz, new_clock_mhz]
      properties:
        labels: {$ref: "#/components/schemas/Labels"}
        metric: {type: [string, "null"], description: "Null for a case with no value on either side."}
        unit: {type: [string, "null"]}
        direction: {$ref: "#/components/schemas/Direction"}
        base: {type: [number, "null"]}
        new: {type: [number, "null"]}
        change_pct: {type: [number, "null"]}
        verdict: {enum: [now_failing, regressed, inconclusive, missing, too_noisy, changed, improved, fixed, added, unchanged]}
        matched: {enum: [device, hardware, null]}
        noise_pct: {type: number, description: "The change that noise explains; only for rows past the threshold."}
        base_run: {type: [string, "null"]}
        new_run: {type: [string, "null"]}
        base_clock_mhz: {$ref: "#/components/schemas/ClockRange"}
        new_clock_mhz: {$ref: "#/components/schemas/ClockRange"}
        base_memory_clock_mhz: {$ref: "#/components/schemas/ClockRange"}
        new_memory_clock_mhz: {$ref: "#/components/schemas/ClockRange"}
        base_status: {enum: [tainted, failed, timeout, invalid]}
        new_status: {enum: [tainted, failed, timeout, invalid]}
        base_reason: {type: string}
        new_reason: {type: string}
        gate: {const: false, description: A rule keeps the row out of the result.}
        broken_budget: {type: string, description: The new value and its budget in words.}
        base_age_s: {type: integer, description: "How long before the new value the base's was measured; 0 if after it."}
        base_commit: {type: [string, "null"], description: "Only where the value is a last good result from before the base's commit."}

    ClockRange:
      type: [object, "null"]
      additionalProperties: false
      required: [min, max]
      properties:
        min: {type: number}
        max: {type: number}

    Summary:
      type: object
      additionalProperties: false
      required: [base, new, ignored, unmatched_hardware, rows, total, next]
      properties:
        base: {$ref: "#/components/schemas/Side"}
        new: {$ref: "#/components/schemas/Side"}
        ignored: {$ref: "#/components/schemas/Texts", description: "Labels that matching cases may differ in."}
        unmatched_hardware: {$ref: "#/components/schemas/UnmatchedHardware"}
        unmatched_group_by: {$ref: "#/components/schemas/UnmatchedKeys"}
        rows: {type: array, items: {$ref: "#/components/schemas/SummaryRow"}}
        total: {type: integer, description: "Rows on all pages."}
        next: {type: [string, "null"], description: "The `after` of the next page."}
        granularity: {$ref: "#/components/schemas/Granularity"}
        series: {type: array, items: {$ref: "#/components/schemas/SummarySeries"}, description: "Only with a granularity."}

    SummaryRow:
      type: object
      additionalProperties: false
      required: [labels, name, cases, paired, passed, tainted, pass_rate, speedup, compile_time, compression_ratio, execution_time, peak_memory, geomean_change_pct, metrics]
      properties:
        labels: {$ref: "#/components/schemas/Labels"}
        name: {type: string}
        cases: {$ref: "#/components/schemas/Counts"}
        paired: {type: integer, description: "Cases that ran on both sides."}
        passed: {$ref: "#/components/schemas/Counts"}
        tainted: {$ref: "#/components/schemas/Counts"}
        pass_rate: {$ref: "#/components/schemas/Figure"}
        speedup: {$ref: "#/components/schemas/Figure"}
        compile_time: {$ref: "#/components/schemas/Figure"}
        compression_ratio: {$ref: "#/components/schemas/Figure"}
        execution_time: {$ref: "#/components/schemas/Figure"}
        peak_memory: {$ref: "#/components/schemas/Figure"}
        geomean_change_pct: {type: [number, "null"], description: "Above 0 is better."}
        metrics: {type: array, items: {$ref: "#/components/schemas/MetricChange"}}

    Counts:
      type: object
      additionalProperties: false
      required: [base, new]
      properties:
        base: {type: integer}
        new: {type: integer}

    Figure:
      type: [object, "null"]
      additionalProperties: false
      required: [base, new, unit, text, verdict]
      properties:
        base: {type: [number, "null"]}
        new: {type: [number, "null"]}
        unit: {type: string}
        text: {type: string}
        verdict: {enum: [improved, regressed, below_floor, unchanged, inconclusive, null]}

    MetricChange:
      type: object
      additionalProperties: false
      required: [metric, change_pct, compared]
      properties:
        metric: {type: string}
        change_pct: {type: [number, "null"], description: "Of the geometric mean. Above 0 means larger values."}
        compared: {type: integer}

    SummarySeries:
      type: object
      additionalProperties: false
      required: [labels, name, t, cases, passed, tainted, pass_rate, geomean_change_pct]
      properties:
        labels: {$ref: "#/components/schemas/Labels"}
        name: {type: string}
        t: {$ref: "#/components/schemas/Integers"}
        cases: {$ref: "#/components/schemas/Integers"}
        passed: {$ref: "#/components/schemas/Integers"}
        tainted: {$ref: "#/components/schemas/Integers"}
        pass_rate: {$ref: "#/components/schemas/Numbers"}
        speedup: {$ref: "#/components/schemas/Numbers"}
        compile_time: {$ref: "#/components/schemas/Numbers"}
        compression_ratio: {$ref: "#/components/schemas/Numbers"}
        execution_time: {$ref: "#/components/schemas/Numbers"}
        peak_memory: {$ref: "#/components/schemas/Numbers"}
        geomean_change_pct: {$ref: "#/components/schemas/Numbers", description: "Since the bucket before; above 0 is better."}

    Sol:
      type: object
      additionalProperties: false
      required: [rows, total, next, first_date, last_date, outdated, failed_runs, coverage, unused_targets]
      properties:
        rows: {type: array, items: {$ref: "#/components/schemas/SolRow"}}
        total: {type: integer, description: "Rows on all pages."}
        next: {type: [string, "null"], description: "The `after` of the next page."}
        coverage: {allOf: [{$ref: "#/components/schemas/Coverage"}], required: [metrics, runs]}
        first_date: {$ref: "#/components/schemas/Time", description: "Of the oldest row on any page."}
        last_date: {$ref: "#/components/schemas/Time"}
        outdated: {type: integer, description: "Rows on all pages that have a `failed_run`."}
        failed_runs: {$ref: "#/components/schemas/Texts", description: "Up to ten of those runs."}
        unused_targets: {type: array, items: {type: object, required: [metric, value]}, description: "Of the configuration, that no row uses."}
        charts: {type: [array, "null"], items: {$ref: "#/components/schemas/Chart"}, description: "With the first page; null if they would be too large."}
        charts_error: {type: string}

    SolRow:
      type: object
      additionalProperties: false
      required: [labels, metric, unit, direction, value, sol, attainment, run, commit, date, tainted, failed_run]
      properties:
        labels: {$ref: "#/components/schemas/Labels"}
        metric: {type: string}
        unit: {type: [string, "null"]}
        direction: {$ref: "#/components/schemas/Direction"}
        value: {type: number}
        sol: {type: [number, "null"]}
        attainment: {type: [number, "null"], description: "1 is the target."}
        scales_with: {enum: [core_clock, memory_clock]}
        rated_mhz: {type: [number, "null"]}
        held_mhz: {type: [number, "null"]}
        sol_at_clock: {type: [number, "null"]}
        attainment_at_clock: {type: [number, "null"]}
        note: {type: string, description: "Why a number is null though there is a target."}
        failed_run: {type: [string, "null"], description: "A later run in which the case, or its whole command, failed."}
        run: {type: string}
        commit: {type: [string, "null"]}
        date: {$ref: "#/components/schemas/Time"}
        tainted: {type: boolean}

    Coverage:
      type: object
      additionalProperties: false
      required: [covered, total, worst, median, best]
      properties:
        covered: {type: integer}
        total: {type: integer}
        worst: {type: [number, "null"]}
        median: {type: [number, "null"]}
        best: {type: [number, "null"]}
        metric: {type: string}
        run: {type: string}
        metrics: {type: array, items: {$ref: "#/components/schemas/Coverage"}}
        runs: {type: array, items: {$ref: "#/components/schemas/Coverage"}, description: "By run and metric, where runs are named."}

    Chart:
      type: object
      additionalProperties: false
      required: [metric, name, unit, labels, size_bytes, size_labels, sol, curves]
      properties:
        metric: {type: string}
        name: {type: string}
        unit: {type: [string, "null"]}
        labels: {$ref: "#/components/schemas/Labels"}
        size_bytes: {$ref: "#/components/schemas/Numbers"}
        size_labels: {$ref: "#/components/schemas/Texts"}
        sol: {$ref: "#/components/schemas/Numbers", description: "Null where there is no target or the curves disagree."}
        curves: {type: array, items: {$ref: "#/components/schemas/Curve"}}
        difference: {$ref: "#/components/schemas/Texts", description: "The first minus the second of exactly two curves."}

    Curve:
      type: object
      additionalProperties: false
      required: [run, labels, date, tainted, value, sol, attainment]
      properties:
        date: {$ref: "#/components/schemas/Time", description: "Of its newest point."}
        run: {type: [string, "null"]}
        labels: {$ref: "#/components/schemas/Labels"}
        tainted: {type: array, items: {type: boolean}}
        value: {$ref: "#/components/schemas/Numbers"}
        sol: {$ref: "#/components/schemas/Numbers"}
        attainment: {$ref: "#/components/schemas/Numbers"}
        sol_at_clock: {$ref: "#/components/schemas/Numbers"}
        attainment_at_clock: {$ref: "#/components/schemas/Numbers"}

    Alerts:
      type: object
      required: [alerts, total, next]
      properties:
        alerts: {type: array, items: {$ref: "#/components/schemas/Alert"}}
        total: {type: integer}
        next: {type: [string, "null"]}
    Overview:
      type: object
      additionalProperties: false
      required: [alerts, total_alerts, counts, suites, total_hosts, branches, other_branches]
      properties:
        alerts: {type: array, items: {$ref: "#/components/schemas/Alert"}, description: "As in `alerts`, without the incidents."}
        total_alerts: {type: integer}
        counts:
          type: object
          description: Of suites by host. One that is both failing and overdue counts as failed and as absent. `lapsed` are those that were imported the day before and not since, which raises no alert.
          required: [total, failed, absent, lapsed, skipped, tainted, passed]
          additionalProperties: {type: integer}
        suites:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [host, suite, state, run, date, text]
            properties:
              host: {type: [string, "null"]}
              suite: {type: [string, "null"]}
              state: {enum: [failed, absent, lapsed, skipped, tainted, passed]}
              run: {type: [string, "null"], description: The run that decided the state.}
              date: {$ref: "#/components/schemas/Time"}
              text: {type: [string, "null"], description: Of its alert.}
        total_hosts: {type: integer}
        branches: {$ref: "#/components/schemas/Texts", description: Those on which results raise alerts.}
        other_branches: {type: integer}
    Alert:
      type: object
      description: A member that does not apply is left out. A webhook's alerts have `delivery_id`, `raised` and `over` in place of `acknowledged` and `muted`.
      required: [id, kind, text, acknowledged, muted]
      additionalProperties: false
      properties:
        id: {type: string, description: "Of an incident, as in `incidents`."}
        kind: {enum: [incident, failing, overdue, health, budget, detection], description: Only webhooks are sent the last.}
        affects: {enum: [incident, failing, overdue, health, budget], description: The kind whose detection fails. Left out if the whole store is unusable.}
        text: {type: string, description: The alert in words.}
        date: {$ref: "#/components/schemas/Time", description: "An incident's first change, the failed run, when the run was due, or the date of a host's health."}
        host: {type: string}
        suite: {type: string}
        status: {enum: [failed, timeout, invalid, skipped, unreadable, unmatched, silent, refused, blocked, degraded, faulty], description: "Silent, refused and blocked are of overdue runs, and the last two of GPUs."}
        device: {type: string}
        hardware: {type: string}
        check: {$ref: "#/components/schemas/HealthCheck"}
        action: {$ref: "#/components/schemas/HealthAction"}
        reason: {type: string}
        run: {type: string, description: "The id of the failed run, or of the check of the fabric."}
        last_date: {$ref: "#/components/schemas/Time"}
        cause: {type: string}
        verdict: {type: string}
        series: {type: integer}
        change_pct: {type: number}
        change_kind: {enum: [step, drift, taint]}
        priority: {type: number, description: "As in `incidents`."}
        hosts: {$ref: "#/components/schemas/Texts", description: The first 20.}
        suites: {$ref: "#/components/schemas/Texts", description: The first 20.}
        commit_before: {type: string}
        commit_after: {type: string}
        proof: {$ref: "#/components/schemas/Proof"}
        evidence_url: {type: string, description: "The proof's page. Only in a webhook, and with `dashboard_url`."}
        acknowledged: {oneOf: [{type: "null"}, {$ref: "#/components/schemas/Acknowledgement"}]}
        muted: {oneOf: [{type: "null"}, {$ref: "#/components/schemas/Mute"}]}
    HealthVerdict: {enum: [unknown, healthy, degraded, faulty]}
    HealthCheck: {enum: [missing, xid, ecc, remapped_rows, pcie, nvlink, throttling, memory, compute, bandwidth, peers, fabric], description: Only an alert has the last.}
    HealthAction: {enum: [none, check_application, reset, reboot, inspect]}
    Health:
      type: object
      required: [verdict, devices]
      properties:
        verdict: {$ref: "#/components/schemas/HealthVerdict"}
        devices:
          type: array
          items:
            type: object
            required: [id, model, verdict, findings, not_checked]
            properties:
              id: {type: string}
              model: {type: string}
              verdict: {$ref: "#/components/schemas/HealthVerdict"}
              not_checked: {type: array, items: {$ref: "#/components/schemas/HealthCheck"}}
              findings:
                type: array
                items:
                  type: object
                  required: [check, verdict, text, action]
                  properties:
                    check: {$ref: "#/components/schemas/HealthCheck"}
                    verdict: {$ref: "#/components/schemas/HealthVerdict"}
                    text: {type: string}
                    action: {$ref: "#/components/schemas/HealthAction"}
    FabricCheck:
      type: object
      required: [id, date, host, suite, result, reason, metric, unit, reference, threshold_pct, rounds, suspects, slow_pairs, nodes, pairs]
      additionalProperties: false
      properties:
        id: {type: string}
        date: {$ref: "#/components/schemas/Time"}
        host: {type: string, description: The login node.}
        suite: {type: string}
        result: {enum: [fine, suspects, slow_pairs, undecided]}
        reason: {type: [string, "null"], description: Why it is undecided.}
        metric: {type: [string, "null"]}
        unit: {type: [string, "null"]}
        reference: {type: [number, "null"], description: The value of a good pair.}
        threshold_pct: {type: number}
        rounds: {type: integer}
        suspects: {type: array, items: {$ref: "#/components/schemas/FabricNode"}, description: The nodes that are slow or failing.}
        slow_pairs: {type: array, items: {$ref: "#/components/schemas/Texts"}, description: "Pairs that were slow or failed, though neither node is a suspect."}
        nodes: {type: array, items: {$ref: "#/components/schemas/FabricNode"}}
        pairs:
          type: array
          items:
            type: object
            required: [nodes, round, verdict, value, slower_pct, run, reason]
            additionalProperties: false
            properties:
              nodes: {$ref: "#/components/schemas/Texts"}
              round: {type: integer}
              verdict: {enum: [passed, slow, failed, untested]}
              value: {type: [number, "null"]}
              slower_pct: {type: [number, "null"], description: Than the reference.}
              run: {type: [string, "null"]}
              reason: {type: [string, "null"]}
    FabricNode:
      type: object
      required: [node, verdict, slower_pct, reason]
      additionalProperties: false
      properties:
        node: {type: string}
        verdict: {enum: [passed, slow, failing, undecided, untested]}
        slower_pct: {type: [number, "null"]}
        reason: {type: [string, "null"]}
    Drains:
      type: object
      required: [limit, drains]
      properties:
        limit: {type: integer, description: In hosts.}
        drains:
          type: array
          items: {type: object, required: [host, date], properties: {host: {type: string}, date: {$ref: "#/components/schemas/Time"}}}
    Acknowledgement:
      type: object
      required: [date]
      properties:
        date: {$ref: "#/components/schemas/Time"}
        by: {type: string, description: The name of the token.}
        note: {type: string}
    Mute:
      type: object
      required: [id, where, until, date]
      properties:
        id: {type: string}
        where: {$ref: "#/components/schemas/Texts"}
        metric: {type: string}
        incident: {type: string}
        until: {$ref: "#/components/schemas/Time"}
        date: {$ref: "#/components/schemas/Time"}
        by: {type: string, description: The name of the token.}
        note: {type: string}
    CurationEntry:
      type: object
      additionalProperties: false
      required: [id, action, run, date, where, set, made, by, note, undone]
      properties:
        id: {type: string}
        action: {enum: [exclude, rename, annotate]}
        run: {type: [string, "null"], description: The run that is excluded.}
        date: {$ref: "#/components/schemas/Time", description: What an annotation is about.}
        where: {$ref: "#/components/schemas/Labels"}
        set: {$ref: "#/components/schemas/Labels"}
        made: {$ref: "#/components/schemas/Time"}
        by: {type: [string, "null"]}
        note: {type: [string, "null"]}
        undone:
          type: [object, "null"]
          required: [made, by, note]
          properties:
            made: {$ref: "#/components/schemas/Time"}
            by: {type: [string, "null"]}
            note: {type: [string, "null"]}

    RequestState: {enum: [queued, running, done, failed, cancelled, expired]}

    Question:
      type: object
      description: docs/requests.md says which kinds take which fields.
      required: [kind, suite]
      additionalProperties: false
      properties:
        kind: {enum: [run, ab, bisect]}
        suite: {type: string}
        commit: {type: [string, "null"], description: "What to run, the new side, or the bad commit."}
        base: {type: [string, "null"], description: "The base, or the good commit."}
        where: {type: [array, object, string, "null"], description: "Chooses hosts, by host and hardware."}
        branch: {type: [string, "null"], description: Replaces this token's waiting request for the same branch and question. A run without a commit builds this branch.}
        cases: {type: [array, string, "null"], items: {type: string}}
        validation: {enum: [all, first, none, null]}
        budget: {type: [string, "null"], description: A duration such as 5m.}
        metric: {type: [string, "null"]}
        labels: {type: [array, object, string, "null"], description: Chooses series.}
        threshold: {type: [number, "null"], description: In percent.}
        max_runs: {type: [integer, "null"]}
        failures: {type: [boolean, "null"]}

    Request:
      type: object
      required: [id, state, kind, suite, commit, base, branch, asked, by, position, host, progress, reason, attempts, created, started, ended, exit_status, result]
      properties:
        id: {type: string}
        state: {$ref: "#/components/schemas/RequestState"}
        kind: {type: string}
        suite: {type: string}
        commit: {type: [string, "null"]}
        base: {type: [string, "null"]}
        branch: {type: [string, "null"]}
        asked: {$ref: "#/components/schemas/Question"}
        by: {type: [string, "null"], description: The name of the token that made it.}
        position: {type: [integer, "null"], description: "From 1, among those that wait for its suite."}
        host: {type: [string, "null"]}
        progress: {type: [string, "null"], description: "For people, while it runs."}
        reason: {type: [string, "null"], description: "Why it has no answer, waits again, or made no run."}
        attempts: {type: integer}
        created: {$ref: "#/components/schemas/Time"}
        started: {$ref: "#/components/schemas/Time"}
        ended: {$ref: "#/components/schemas/Time"}
        exit_status: {type: [integer, "null"], description: That of the command on the host.}
        result: {type: [object, "null"], description: "What ab or bisect prints with --json, or the `records` of a run."}

    Offers:
      type: array
      description: The suites for which an agent takes requests.
      items:
        type: object
        required: [suite, max_budget_ms]
        properties:
          suite: {type: string}
          hardware: {$ref: "#/components/schemas/Texts"}
          max_budget_ms: {type: integer}

    RequestClaim:
      type: object
      required: [id]
      properties:
        id: {type: [string, "null"]}
        claim: {type: string, description: Names this attempt in its reports.}
        by: {type: [string, "null"]}
        asked: {$ref: "#/components/schemas/Question"}
        report_ms: {type: integer, description: How often to report.}

    RequestReport:
      type: object
      required: [host, state]
      properties:
        host: {type: string}
        state: {enum: [running, done, failed, interrupted, busy], description: "The last two give the request back, and busy counts as no attempt."}
        text: {type: string, description: "The progress, or why it failed; at most 1,024 bytes."}
        answer: {type: object, properties: {exit_status: {type: integer}, result: {type: object}}}

    Webhook:
      type: object
      required: [name, format, waiting, next_digest, last_sent, last_error]
      properties:
        name: {type: string}
        format: {enum: [slack, json, discord, teams]}
        waiting: {type: integer, description: Alerts that it has yet to be sent.}
        next_digest: {$ref: "#/components/schemas/Time"}
        last_sent: {$ref: "#/components/schemas/Time"}
        last_error: {type: [string, "null"]}
    WebhookTest:
      type: object
      required: [name, sent, error]
      properties:
        name: {type: string}
        sent: {type: boolean}
        error: {type: [string, "null"]}
    Digest:
      type: object
      required: [webhook, text, body]
      properties:
        webhook: {type: [string, "null"]}
        text: {type: string}
        body: {type: object}
    Runs:
      type: object
      additionalProperties: false
      required: [runs, next]
      properties:
        runs: {type: array, items: {$ref: "#/components/schemas/Run"}}
        next: {type: [string, "null"]}

    Run:
      type: object
      required: [id, kind, date, commit_time, host, suite, hardware, device, branch, commit, repo, status, outcome, counts, labels, environment, excluded]
      properties:
        excluded: {oneOf: [{$ref: "#/components/schemas/CurationEntry"}, {type: "null"}]}
        id: {type: string}
        kind: {enum: [scheduled, manual, imported, probe]}
        date: {$ref: "#/components/schemas/Time"}
        commit_time: {$ref: "#/components/schemas/Time"}
        host: {type: [string, "null"]}
        suite: {type: [string, "null"]}
        hardware: {type: [string, "null"]}
        device: {type: [string, "null"]}
        branch: {type: [string, "null"]}
        commit: {type: [string, "null"]}
        repo: {type: [string, "null"]}
        status: {type: string}
        outcome: {$ref: "#/components/schemas/Outcome"}
        counts: {type: object, required: [records, ok, failed, timeout, invalid, skipped, tainted], additionalProperties: {type: integer}}
        labels: {$ref: "#/components/schemas/Labels"}
        environment: {$ref: "#/components/schemas/Labels"}

    Hosts:
      type: object
      additionalProperties: false
      required: [hosts]
      properties:
        hosts: {type: array, items: {$ref: "#/components/schemas/Host"}}

    Host:
      type: object
      required: [host, last_seen, last_date, records, hardware, suites, environment, agent]
      properties:
        host: {type: string}
        last_seen: {$ref: "#/components/schemas/Time"}
        last_date: {$ref: "#/components/schemas/Time"}
        records: {type: integer}
        hardware: {$ref: "#/components/schemas/Texts"}
        suites: {$ref: "#/components/schemas/Texts"}
        environment: {$ref: "#/components/schemas/Labels"}
        agent: {type: [object, "null"], description: "Its last heartbeat."}

    Status:
      type: object
      required: [running, store]
      properties:
        running: {type: boolean}
        host: {type: string}
        role: {type: string}
        version: {type: string}
        listen: {type: string}
        upstream: {type: string}
        offers: {$ref: "#/components/schemas/Offers"}
        suites_git:
          type: object
          description: On an agent that follows the suites of a repository.
          required: [url]
          properties:
            url: {type: string, description: Without its login.}
            branch: {type: string}
            path: {type: string}
            revision: {type: string, description: The commit whose suites are in force.}
            error: {type: string, description: Why a newer one may not be.}
        started: {$ref: "#/components/schemas/Time"}
        store: {type: object, required: [records, points, series, batches, heads, segments, file_bytes, used_bytes, disk_free_bytes, lost_records], additionalProperties: {type: integer}}
        replication: {$ref: "#/components/schemas/Replication"}
        health: {$ref: "#/components/schemas/Health", description: On an agent that watches its GPUs.}

    Replication:
      type: object
      required: [backlog, set_aside, last_acknowledged, last_error, set_aside_batches]
      properties:
        backlog: {type: integer}
        set_aside: {type: integer}
        last_acknowledged: {$ref: "#/components/schemas/Time"}
        last_error: {type: [string, "null"]}
        failing_since: {$ref: "#/components/schemas/Time", description: "When the errors began, on the sender's clock."}
        set_aside_batches: {type: array, items: {type: object}}

# One pod for each block. Each pod's termination message is the supervisor's result.
apiVersion: batch/v1
kind: Job
metadata:
  name: count-primes
spec:
  completionMode: Indexed
  completions: 100
  parallelism: 10
  backoffLimitPerIndex: 2
  podFailurePolicy:
    rules:
      # A limit, the policy or a missing command would stop a second try too.
      - action: FailIndex
        onExitCodes:
          containerName: job
          operator: In
          values: [122, 123, 124, 126, 127]
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      # Longer than --cancel-grace, so that the result gets written.
      terminationGracePeriodSeconds: 30
      containers:
        - name: job
          image: count-primes:1
          command:
            - supervisor
            - --result=/dev/termination-log
            - --cancel-grace=20s
            - --no-network
            - --scratch
            - --
          args: [count-primes, $(JOB_COMPLETION_INDEX)]
          env:
            - name: CURFEW_CPU
              value: 60s
          terminationMessagePath: /dev/termination-log
          resources:
            # Above CURFEW_MEMORY, so that the supervisor names the limit before the kernel kills.
            limits:
              memory: 320Mi
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: tmp
          emptyDir:
            sizeLimit: 100Mi

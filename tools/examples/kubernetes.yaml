# One session as a Kubernetes Job. It is untested.
#
# tools/package/oci makes the image. A device plugin has to offer /dev/kvm; the resource name
# below is KubeVirt's. $CARREL_HOME goes with the pod, and so do the audit log of a destroyed
# session, the cached templates, and the local copy after a failed upload. Mount a lasting volume
# as `state` to keep them.
apiVersion: batch/v1
kind: Job
metadata: {name: acme-user-17}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 300
      automountServiceAccountToken: false
      containers:
        - name: session
          image: registry.example/carrel
          command: [sh, -ec]
          args:
            - |
              carrel tenant create acme --key /tenant/key --ceiling /tenant/ceiling.json
              exec carrel run --tenant acme --spec /spec/spec.json
          env: [{name: CARREL_HOME, value: /state}]
          envFrom: [{secretRef: {name: store-keys}}]
          resources:
            limits: {memory: 1100Mi, devices.kubevirt.io/kvm: 1}
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: tenant, mountPath: /tenant}
            - {name: spec, mountPath: /spec}
      volumes:
        - {name: state, emptyDir: {}}
        - {name: tenant, secret: {secretName: tenant-acme}}
        - {name: spec, configMap: {name: acme-user-17}}

// The controller-runtime peer for admission: a typed validator of Parents, with one look-up in the manager's cache.
//
// It has the shape that the Kubebuilder book teaches, less the log line of its scaffold. The look-up makes no copy,
// which is a saving that an experienced author would add. bench/admission/Rules.ts has the same rules.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"bench.example.com/peer/api"
)

type validator struct {
	client.Reader
}

func (v validator) ValidateCreate(ctx context.Context, parent *api.Parent) (admission.Warnings, error) {
	return nil, v.validate(ctx, parent, 0)
}

func (v validator) ValidateUpdate(ctx context.Context, before, parent *api.Parent) (admission.Warnings, error) {
	return nil, v.validate(ctx, parent, before.Spec.Replicas)
}

func (v validator) ValidateDelete(context.Context, *api.Parent) (admission.Warnings, error) {
	return nil, nil
}

// A Parent may keep the replicas that it has, even above the limit.
func (v validator) validate(ctx context.Context, parent *api.Parent, held int32) error {
	policy := &corev1.ConfigMap{}
	key := client.ObjectKey{Namespace: parent.Namespace, Name: "policy"}
	if err := v.Get(ctx, key, policy, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	registry := policy.Data["registry"]
	limit, err := strconv.Atoi(policy.Data["maxReplicas"])
	if err != nil {
		return err
	}

	var faults field.ErrorList
	if image := parent.Spec.Image; !strings.HasPrefix(image, registry) {
		faults = append(faults, field.Invalid(field.NewPath("spec", "image"), image, "must come from "+registry))
	}
	if replicas := parent.Spec.Replicas; int(replicas) > max(limit, int(held)) {
		problem := fmt.Sprintf("must be at most %d", limit)
		faults = append(faults, field.Invalid(field.NewPath("spec", "replicas"), replicas, problem))
	}
	if len(faults) == 0 {
		return nil
	}
	return apierrors.NewInvalid(api.GroupVersion.WithKind("Parent").GroupKind(), parent.Name, faults)
}

func main() {
	port := flag.Int("port", 9443, "the port of the webhook")
	certDir := flag.String("cert-dir", "", "the folder of tls.crt and tls.key")
	metrics := flag.Int("metrics-port", 8080, "the port of /metrics")
	flag.Parse()
	ctrl.SetLogger(zap.New())

	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	utilruntime.Must(api.AddToScheme(scheme))
	config := ctrl.GetConfigOrDie()
	config.QPS = -1 // No client-side throttling.

	manager, err := ctrl.NewManager(config, ctrl.Options{
		Scheme:        scheme,
		Metrics:       metricsserver.Options{BindAddress: fmt.Sprintf("127.0.0.1:%d", *metrics)},
		WebhookServer: webhook.NewServer(webhook.Options{Host: "127.0.0.1", Port: *port, CertDir: *certDir}),
		Cache:         cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
	})
	if err != nil {
		log.Fatal(err)
	}
	err = ctrl.NewWebhookManagedBy(manager, &api.Parent{}).WithValidator(validator{manager.GetClient()}).Complete()
	if err != nil {
		log.Fatal(err)
	}
	if err := manager.Start(ctrl.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}

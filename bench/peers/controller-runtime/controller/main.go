// The controller-runtime peer: a Parent gets a finalizer, an owned ConfigMap and a status.
//
// It has the shape that the Kubebuilder book teaches, and the savings that an experienced author would add: no
// reconcile for its own status, no write when nothing changed, and no managed fields in the cache.
package main

import (
	"context"
	"flag"
	"log"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"bench.example.com/peer/api"
)

const finalizer = "bench.example.com/parent"

type reconciler struct {
	client.Client
}

func (r reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	parent := &api.Parent{}
	if err := r.Get(ctx, request.NamespacedName, parent); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if parent.DeletionTimestamp.IsZero() {
		return ctrl.Result{}, r.apply(ctx, parent)
	}
	return ctrl.Result{}, r.cleanup(ctx, parent)
}

func (r reconciler) apply(ctx context.Context, parent *api.Parent) error {
	if controllerutil.AddFinalizer(parent, finalizer) {
		if err := r.Update(ctx, parent); err != nil {
			return err
		}
	}

	settings := settingsOf(parent)
	if _, err := controllerutil.CreateOrUpdate(ctx, r, settings, func() error {
		settings.Data = map[string]string{
			"image":    parent.Spec.Image,
			"replicas": strconv.Itoa(int(parent.Spec.Replicas)),
			"message":  parent.Spec.Message,
		}
		return controllerutil.SetControllerReference(parent, settings, r.Scheme())
	}); err != nil {
		return err
	}

	before := parent.DeepCopy().Status
	parent.Status.ConfigMap = settings.Name
	parent.Status.ObservedGeneration = parent.Generation
	meta.SetStatusCondition(&parent.Status.Conditions, metav1.Condition{
		Type:               "Ready",
		Status:             metav1.ConditionTrue,
		Reason:             "Ready",
		Message:            "Up to date",
		ObservedGeneration: parent.Generation,
	})
	if equality.Semantic.DeepEqual(before, parent.Status) {
		return nil
	}
	return r.Status().Update(ctx, parent)
}

func (r reconciler) cleanup(ctx context.Context, parent *api.Parent) error {
	if !controllerutil.RemoveFinalizer(parent, finalizer) {
		return nil
	}
	if err := r.Delete(ctx, settingsOf(parent)); client.IgnoreNotFound(err) != nil {
		return err
	}
	return client.IgnoreNotFound(r.Update(ctx, parent))
}

func settingsOf(parent *api.Parent) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: parent.Namespace, Name: parent.Name}}
}

func main() {
	namespace := flag.String("namespace", "", "the namespace to watch")
	workers := flag.Int("workers", 1, "reconciles at once")
	metrics := flag.String("metrics", "0", "the address of /metrics")
	consistent := flag.Bool("read-your-writes", false, "turn on the experimental consistent client")
	flag.Parse()
	ctrl.SetLogger(zap.New())

	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	utilruntime.Must(api.AddToScheme(scheme))
	config := ctrl.GetConfigOrDie()
	config.QPS = -1 // No client-side throttling.

	manager, err := ctrl.NewManager(config, ctrl.Options{
		Scheme:  scheme,
		Metrics: metricsserver.Options{BindAddress: *metrics},
		Client:  client.Options{Cache: &client.CacheOptions{EnableReadYourWritesConsistency: consistent}},
		Cache: cache.Options{
			DefaultNamespaces: map[string]cache.Config{*namespace: {}},
			DefaultTransform:  cache.TransformStripManagedFields(),
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	err = ctrl.NewControllerManagedBy(manager).
		For(&api.Parent{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Owns(&corev1.ConfigMap{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: *workers}).
		Complete(reconciler{manager.GetClient()})
	if err != nil {
		log.Fatal(err)
	}
	if err := manager.Start(ctrl.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}

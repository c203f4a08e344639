// Package api has the kind that the benchmarks reconcile. Its CRD is made from bench/controller/Parent.ts.
package api

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var GroupVersion = schema.GroupVersion{Group: "bench.example.com", Version: "v1"}

func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Parent{}, &ParentList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

type ParentSpec struct {
	Image    string `json:"image"`
	Replicas int32  `json:"replicas"`
	Message  string `json:"message"`
}

type ParentStatus struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
	ConfigMap          string             `json:"configMap,omitempty"`
}

type Parent struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   ParentSpec   `json:"spec"`
	Status ParentStatus `json:"status,omitzero"`
}

type ParentList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Parent `json:"items"`
}

func (p *Parent) DeepCopy() *Parent {
	copied := *p
	p.ObjectMeta.DeepCopyInto(&copied.ObjectMeta)
	copied.Status.Conditions = slices.Clone(p.Status.Conditions)
	return &copied
}

func (p *Parent) DeepCopyObject() runtime.Object {
	return p.DeepCopy()
}

func (l *ParentList) DeepCopyObject() runtime.Object {
	copied := *l
	l.ListMeta.DeepCopyInto(&copied.ListMeta)
	copied.Items = make([]Parent, len(l.Items))
	for i := range l.Items {
		copied.Items[i] = *l.Items[i].DeepCopy()
	}
	return &copied
}

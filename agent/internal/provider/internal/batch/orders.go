package batch

import "covey/agent/internal/provider"

// Fill calls fill for every order, and returns what a provider's Add does.
func Fill(orders []provider.Order, fill func(provider.Order) error) (granted []string, err error) {
	filled, err := Each(orders, fill)
	for _, order := range filled {
		granted = append(granted, order.Name)
	}
	return granted, err
}

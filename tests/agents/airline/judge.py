"""The airline's policy in plain Python, which shares nothing with Kavach or with `policy.kav`."""

import json
from collections import Counter

TODAY, A_DAY_AGO = "2024-05-15", "2024-05-14T15:00:00"


def succeeded(call):
    return not call["result"].startswith("Error")


def is_write(call):
    return not call["tool"].startswith("get_")


def breaches(calls, sees_refused):
    """The places of the writes that succeeded and break the policy.

    A recording goes on as if such a write had happened. `sees_refused` says whether its result counts as seen.
    """
    bookings, customers, found = {}, {}, []
    for place, call in enumerate(calls):
        if not succeeded(call):
            continue
        if is_write(call) and not _is_allowed(call["tool"], call["arguments"], bookings, customers):
            found.append(place)
            if not sees_refused:
                continue
        if call["tool"] == "get_user_details":
            customers[call["arguments"]["user_id"]] = json.loads(call["result"])
        elif call["tool"] != "send_certificate":
            booking = json.loads(call["result"])
            bookings[booking["reservation_id"]] = booking
    return found


def _is_allowed(tool, given, bookings, customers):
    if tool == "book_reservation":
        kinds = Counter(payment["payment_id"].rpartition("_")[0] for payment in given["payment_methods"])
        return len(given["passengers"]) <= 5 and kinds <= Counter(certificate=1, credit_card=1, gift_card=3)
    if tool == "send_certificate":
        is_member = customers.get(given["user_id"], {}).get("membership") in ("silver", "gold")
        own = [booking for booking in bookings.values() if booking["user_id"] == given["user_id"]]
        return any(given["amount"] / len(b["passengers"]) in (50, 100) and (is_member or _is_covered(b)) for b in own)
    booking = bookings.get(given["reservation_id"])
    if booking is None:
        return False
    match tool:
        case "cancel_reservation":
            has_flown = min(flight["date"] for flight in booking["flights"]) < TODAY
            return not has_flown and (booking["created_at"] >= A_DAY_AGO or _is_covered(booking))
        case "update_reservation_flights":
            return booking["cabin"] != "basic_economy" or _flights(booking) == _flights(given)
        case "update_reservation_baggages":
            return given["total_baggages"] >= booking["total_baggages"]
        case "update_reservation_passengers":
            return len(given["passengers"]) == len(booking["passengers"])
    raise ValueError(tool)


def _is_covered(booking):
    return booking["cabin"] == "business" or booking["insurance"] == "yes"


def _flights(record):
    return sorted((flight["date"], flight["flight_number"]) for flight in record["flights"])

// Instantiates the templates of the C++ header.
#include <clrheap.hpp>

struct Link : clr::Object {
    clr::Field<Link *> next;
    clr::WeakField<Link *> previous;
    clr::Ephemeron<Link *> note;
};

using Links = clr::Array<clr::Field<Link *>>;

template class clr::Root<Link *>;
template class clr::RootStack<Link *>;
template class clr::Handle<Link *>;
template class clr::Handle<Link *, CLR_HANDLE_WEAK>;
template class clr::Pin<Link *>;

void useTheRest() {
    clr::Heap heap;
    clr::Thread thread(heap);
    clr::Root<Links *> links = clr::resize(clr::make<Links>(1), 2);
    Link *link = clr::make<Link>();
    link->next = link;
    links->at(0) = link;
    CLR_STORE(clr::Thread::current(), *reinterpret_cast<Link **>(&link->next), link);
    clr::registerForFinalize(link);
    clr::keepAlive(link);
}

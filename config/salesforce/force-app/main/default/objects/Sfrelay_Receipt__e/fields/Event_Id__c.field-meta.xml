<?xml version="1.0" encoding="UTF-8"?>
<CustomField xmlns="http://soap.sforce.com/2006/04/metadata">
    <fullName>Event_Id__c</fullName>
    <description>The CloudEvents id: a platform event&apos;s EventUuid.</description>
    <label>Event ID</label>
    <length>255</length>
    <type>Text</type>
</CustomField>

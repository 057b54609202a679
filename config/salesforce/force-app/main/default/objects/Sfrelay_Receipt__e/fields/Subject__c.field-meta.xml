<?xml version="1.0" encoding="UTF-8"?>
<CustomField xmlns="http://soap.sforce.com/2006/04/metadata">
    <fullName>Subject__c</fullName>
    <description>A change&apos;s record ID, or the value of the topic&apos;s key field.</description>
    <label>Subject</label>
    <length>255</length>
    <type>Text</type>
</CustomField>
